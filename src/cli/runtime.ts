import { setFlagsFromString } from 'node:v8';

/** Call it before any load thread starts. The library must not do this to its host, so only commands do. */
export function tuneRuntime(): void {
  // Each collection copies every request in flight while replies lie unread, so they are made rare.
  setFlagsFromString(
    '--initial-old-space-size=64 --min-semi-space-size=32 --max-semi-space-size=32',
  );
}
