/** Where a run was made, and what decides how its servers behave. This is part of `run.json`. */

import type { Arguments } from './server.ts';
import type { DialectName } from './settings.ts';
import type { WorkflowJob } from './workflow-job.ts';

export interface ProcessRecipe {
  name: string;
  command: string;
  args: Arguments;
  env: Record<string, string>;
  nodes?: number[];
  image?: string;
  container_args?: Arguments;
}

/** How requests reach a server, without secrets. */
export interface Route {
  url: string;
  /** The dialect is absent if it is left to detection. */
  dialect?: DialectName;
  proxy?: string;
  /** The names of the extra headers. */
  headers?: string[];
}

/** A recipe holds what decides how a server behaves, without ports. `recipesOf` gives the form that is safe to show. */
export interface Recipe extends Route {
  model?: string;
  processes: ProcessRecipe[];
  client_nodes?: number[];
  setup: string[];
  /** The hash of each watched file. */
  watched: Record<string, string>;
}

/** Holds the recipe for throughput runs, and the one for checks if that differs. */
export interface Recipes extends Recipe {
  for_checks?: Recipe;
}

/** What a server's results depend on besides its fingerprint. Each value is a hash. */
export interface Sources {
  /** This covers the checkout's tracked files, for a server without `watch`. */
  tracked?: string;
  /** These cover the scripts that such a server's commands name, keyed by path. */
  scripts?: Record<string, string>;
  /** This covers the caller's variables that the server's commands use. */
  variables?: string;
  /** These cover the watched files that the fingerprint takes for secrets, keyed by path. */
  watched?: Record<string, string>;
  /** This covers the settings that the fingerprint takes for secrets, although they are none. */
  settings?: string;
}

export interface Provenance {
  started_at: string;
  /** This is the commit of the git checkout that the command ran in, if any. */
  commit?: string;
  dirty?: boolean;
  /** An imported run has neither `host` nor `versions`. */
  host?: {
    name: string;
    os: string;
    cpu: string;
    cores: number;
    memory_gib: number;
    accelerators?: string[];
    /** The name that a workflow's matrix gave the system, such as `macos-15`. */
    system?: string;
  };
  workflow?: WorkflowJob;
  versions?: { tokendyno: string; node: string };
  /** `file` is relative to the root of the suite's checkout, if it is in one. */
  suite?: { file: string; profiles: string[]; set: string[]; order: 'alternate' | 'grouped' };
  servers?: Record<string, Recipes & { version?: string }>;
  /** Each server's sources are recorded as they were when the run began. */
  sources?: Record<string, Sources>;
  /** This has a hash for each entry that the changelog held when the run began. */
  changelog?: string[];
  shared_code?: SharedCode;
}

/** The launch code that the keys of a master config share. */
export interface SharedCode {
  /** The hash of each file, by its path. */
  files: Record<string, string>;
}
