/**
 * Builds a server's recipe: the settings that decide how it behaves, in the form that is stored,
 * shown and hashed.
 */

import { mapValues } from 'es-toolkit';
import { redactCommand, splitSecrets } from '../../core/base/secrets.ts';
import { expand, type Lookup, lookupIn, unexpanded } from '../../core/base/variables.ts';
import { routeOf } from '../../core/schema/fingerprint.ts';
import type { Recipe } from '../../core/schema/provenance.ts';
import {
  type Arguments,
  expandArgument,
  flagFor,
  isPortVariable,
  type ServerSpec,
} from '../../core/schema/server.ts';

/** Ports and the caller's environment stay as references, and secrets are blanked. */
export function recipeOf(
  spec: ServerSpec,
  suiteSetup: string | undefined,
  watched: Record<string, string>,
): Recipe {
  const processes = spec.processes.map(({ name, command, args, env, container, nodes }) => {
    const { lookup, visible } = visibleVariables(env);
    return {
      name,
      command: redactCommand(command.trim()),
      args: visibleArguments(args, lookup),
      env: visible,
      nodes,
      ...(container && {
        image: expand(container.image, lookup),
        container_args: visibleArguments(container.args, lookup),
      }),
    };
  });

  const { lookup } = visibleVariables(spec.env);
  const setup = [suiteSetup, spec.setup].flatMap((script) =>
    script ? redactCommand(script.trim()) : [],
  );
  const { url, dialect, proxy, headers = {} } = spec.connection;
  return {
    model: spec.model,
    ...routeOf({ url: expand(url, lookup), dialect, proxy, headers }),
    processes,
    client_nodes: spec.clientNodes,
    setup,
    watched,
  };
}

function visibleVariables(env: Record<string, string>): {
  lookup: Lookup;
  visible: Record<string, string>;
} {
  const kept = Object.fromEntries(Object.entries(env).filter(([name]) => !isPortVariable(name)));
  const lookup = lookupIn(splitSecrets(kept).visible, unexpanded);
  return { lookup, visible: mapValues(kept, (_, name) => redactCommand(lookup(name))) };
}

function visibleArguments(args: Arguments, lookup: Lookup): Arguments {
  const given = Object.entries(args)
    .map(([name, value]) => [flagFor(name), expandArgument(value, lookup)] as const)
    .filter(([, value]) => value !== false)
    .map(([flag, value]) => [flag, typeof value === 'string' ? redactCommand(value) : value]);
  return splitSecrets(Object.fromEntries(given)).visible;
}
