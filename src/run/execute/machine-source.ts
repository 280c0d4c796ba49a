/** Decides which of this machine's readings say something about a server. */

import type { Launch } from '../../measure/server/launch.ts';
import type { Target } from '../../measure/server/target.ts';
import type { MachineSource } from '../../measure/trial/machine-observer.ts';
import { findGpuTool } from '../provenance.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;

export async function machineSourceOf(launch: Launch, target: Target): Promise<MachineSource> {
  const { footprints } = launch;
  const isHere = footprints.length > 0 || LOOPBACK.test(target.wire.endpoint.hostname);
  const command = isHere ? await findGpuTool() : undefined;
  return {
    footprints,
    gpu: command && { command, ...launch.environments },
  };
}
