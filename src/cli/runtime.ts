import { setFlagsFromString } from 'node:v8';

/** Call it before any load thread starts. The library must not do this to its host, so only commands do. */
export function tuneRuntime(): void {
  // A heap that starts small is collected in full every few seconds, and each time replies lie unread.
  setFlagsFromString('--initial-old-space-size=64 --min-semi-space-size=16');
}
