/** The Python clients against the same ground truth, on the same core. `overhead` has the Rust client. */

import { tokendyno } from './clients.ts';
import { sideBySide } from './overhead.ts';
import { downloadTokenizer, pythonPeers } from './peer-clients.ts';
import { type Rig, target } from './rig.ts';

const STREAMS = [1, 100, 500, 1000];

export async function peers(rig: Rig): Promise<boolean> {
  await downloadTokenizer();
  const clients = [tokendyno(), ...pythonPeers()];
  const met: boolean[] = [];
  for (const streams of STREAMS) {
    const figureOf = await sideBySide(rig, streams, clients);
    const [ownMs = 0, ...others] = clients.map((client) =>
      Math.abs(figureOf(client, 'ttftErrorMs')),
    );
    const bestMs = Math.min(...others);
    const figure = `${ownMs.toFixed(2)} ms against ${bestMs.toFixed(2)} ms`;
    met.push(
      target("at most a tenth of the best Python peer's error", figure, ownMs <= bestMs / 10),
    );
  }
  return met.every(Boolean);
}
