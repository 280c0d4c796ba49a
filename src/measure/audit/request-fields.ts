/** Says how requests were changed to suit the server. */

import { compact } from 'es-toolkit';
import type { DefaultField } from '../../core/schema/run.ts';
import type { AuditContext, AuditRule } from './rule.ts';

const CONSEQUENCES: Record<DefaultField, string> = {
  temperature: 'The server refused a temperature of 0, so it sampled at its own default.',
  ignore_eos: 'The server refused ignore_eos, so the length of replies was not forced.',
  max_tokens: 'The server refused max_tokens, so the limit was sent as max_completion_tokens.',
};

export function changedRequests({ engine }: AuditContext): AuditRule {
  return {
    conclude() {
      const { refused_fields: refused = [], probe_tokens: probeTokens } = engine;
      const sentences = compact([
        ...refused.map((field) => CONSEQUENCES[field]),
        engine.replaced_models &&
          "The server has none of the log's models, so every row went to its only one.",
        probeTokens &&
          `The server refused a limit of one token, so each probe asked for ${probeTokens}.`,
      ]);
      if (sentences.length === 0) return undefined;
      return { code: 'changed-requests', severity: 'note', message: sentences.join(' ') };
    },
  };
}
