import { setFlagsFromString } from 'node:v8';

/**
 * Call this before any load thread starts. Only commands do, since the library must not change its
 * host's V8 flags.
 */
export function tuneRuntime(): void {
  // Each garbage collection copies every request in flight while replies wait unread, so V8's small first
  // heap would cost time. A larger one than this only costs memory.
  setFlagsFromString('--initial-old-space-size=32 --min-semi-space-size=8 --max-semi-space-size=8');
}
