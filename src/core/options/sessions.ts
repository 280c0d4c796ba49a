/** How agents' sessions are replayed. The defaults are InferenceX's. */

import { UsageError } from '../base/errors.ts';
import { parsePercent } from '../base/units.ts';
import { group, option } from './option.ts';
import { choice, count, duration, parsed } from './values.ts';

const shares = parsed((written) => {
  const [from = 0, to = from, ...more] = written.split('..').map(parsePercent);
  if (from > to || to > 1 || more.length > 0)
    throw new UsageError('write a share of the session, or a range of them, like 25%..75%.');
  return { from, to };
});

export const SESSIONS = group("Agents' sessions", ['bench', 'workload'], {
  sessionStart: option(shares, "Where in its session's time each lane starts.", {
    value: '<from..to>',
    otherwise: '25%..75% with a duration, and otherwise at its first request',
  }),
  sessionWarmup: option(
    count(0, 10_000),
    'Unmeasured requests by which such a lane first advances.',
    {
      default: 10,
    },
  ),
  sessionIdleCap: option(duration, 'The longest that a session has nothing in flight.', {
    default: '5m',
  }),
  idleCap: option(duration, 'The longest that the whole load has nothing in flight.', {
    default: '10s',
  }),
  subAgentTime: option(choice(['start', 'end']), "What a sub-agent's time in a trace is.", {
    otherwise: 'as the trace shows',
  }),
});
