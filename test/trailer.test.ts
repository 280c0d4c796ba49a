import { expect, test } from 'vitest';
import { measure } from './support/product.ts';
import { DONE, FIN, text } from './support/scripted.ts';

test("the wait for a late [DONE] is recorded with the user's next request", async () => {
  const script = async (call) => {
    call.send(text('a'), FIN);
    if (call.nth === 1) await call.at(400);
    call.end(DONE);
  };
  const [first, second] = (await measure(script, { requests: 2 })).records;
  expect(first.trailer_wait_ms).toBeUndefined();
  expect(second.trailer_wait_ms).toBeGreaterThan(50);
  expect(second.trailer_wait_ms).toBeLessThanOrEqual(second.written_ms - second.due_ms);
});
