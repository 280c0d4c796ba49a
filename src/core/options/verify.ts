/** Whether answers are checked during the measured load. */

import { UsageError } from '../base/errors.ts';
import type { CellSettings } from '../schema/settings.ts';
import { type Given, group, option, withDefaults } from './option.ts';
import { filePath, flag, percent } from './values.ts';

export const VERIFY = group('Verifying answers', ['bench', 'suite', 'workload', 'server'], {
  verify: option(flag, 'Check answers during the load, and fail on a wrong one.'),
  verifyShare: option(
    percent.refine((share) => share > 0 && share <= 1, 'must be over 0%, and at most 100%.'),
    "Sentinels, as a share of the load's requests.",
    { default: '5%' },
  ),
  verifyReference: option(filePath, 'Take the sentinels from this parity reference.', {
    otherwise: 'they are recorded on the idle server',
  }),
});

/** `reference` is the hash of the reference's content. */
export function resolveVerify(
  given: Given<typeof VERIFY>,
  reference?: string,
): CellSettings['verify'] {
  if (given.verify === undefined && (given.verifyShare ?? given.verifyReference))
    throw new UsageError('verify-share and verify-reference go with verify. Give that too.');
  return given.verify ? { share: withDefaults(VERIFY, given).verifyShare, reference } : undefined;
}
