import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { Timetable } from '../../load/agents/timetable.ts';
import { graphOf } from './graph.ts';
import { playsOf } from './plays.ts';
import { sessionOf } from './session.ts';
import { readTrace } from './trace.ts';

const ask = (t, api_time, ids, more = {}) => ({
  type: 'n',
  t,
  api_time,
  model: 'm',
  in: 64 * ids.length + 5,
  out: 64,
  hash_ids: ids,
  ...more,
});
const agent = (t, duration_ms, requests) => ({
  type: 'subagent',
  agent_id: `a${t}`,
  t,
  duration_ms,
  requests,
});

function sessionIn(requests, time, more = {}) {
  const trace = readTrace({ id: 's', block_size: 64, requests, ...more });
  return sessionOf(trace, graphOf(trace, time), { scale: 1 });
}

/** Gives each request's agent and start, in seconds, on a server that takes 1 s for each. */
function startsOf(session, from = 0, atMs = 0) {
  const timetable = new Timetable(session, { from, to: session.requests.length, atMs }, 0);
  const starts = [];
  for (let next = timetable.next; next; next = timetable.next) {
    timetable.note(next.index, 'start', next.dueAt);
    timetable.note(next.index, 'end', next.dueAt + 1000);
    starts.push(`${session.requests[next.index].agent}@${next.dueAt / 1000}`);
  }
  return starts.join(' ');
}

test('a delay counts from the end of the previous reply', () => {
  expect(startsOf(sessionIn([ask(0, 10, [1]), ask(13, 5, [1, 2]), ask(18, 1, [1, 2, 3])]))).toBe(
    '0@0 0@4 0@5',
  );
});

const FORKING = [
  ask(0, 10, [1]),
  agent(20, 30_000, [ask(20, 5, [7]), ask(45, 5, [7, 8])]),
  agent(24, 2000, [ask(24, 2, [9])]),
];

test('a group starts when the forking reply ends, and its join waits for all of it and for its own delay', () => {
  expect(startsOf(sessionIn([...FORKING, ask(50, 1, [1, 2], { t: 50 })]))).toBe(
    '0@0 1@1 2@5 1@22 0@41',
  );
  const hasty = [
    ask(0, 49, [1]),
    agent(49, 1000, [ask(49, 0.2, [7]), ask(49.5, 0.5, [7, 8])]),
    ask(50, 1, [1, 2]),
  ];
  expect(startsOf(sessionIn(hasty))).toBe('0@0 1@1 1@2.3 0@3.3');
});

test('nothing waits for a sub-agent that outlasts its session, and one that began during the reply is timed from its start', () => {
  const requests = [
    ask(0, 10, [1]),
    agent(4, 90_000, [ask(4, 1, [7]), ask(90, 1, [7, 8])]),
    ask(12, 1, [1, 2]),
  ];
  expect(startsOf(sessionIn(requests))).toBe('0@0 0@3 1@4 1@90');
});

test('a sub-agent whose own times count from 0 is dated by its end, unless told otherwise', () => {
  const requests = [
    ask(0, 10, [1]),
    agent(40, 30_000, [ask(0, 30, [7])]),
    agent(70, 60_000, [ask(0, 60, [8])]),
    ask(75, 1, [1, 2]),
    ask(200, 1, [1, 2, 3]),
  ];
  expect(startsOf(sessionIn(requests))).toBe('0@0 1@1 2@1 0@66 0@191');
  expect(graphOf(readTrace({ requests }), 'start').readings).toEqual(['start', 'start']);
  expect(sessionIn(requests, 'start').requests.at(-1).waits).toHaveLength(2);
});

test.each([
  ['overlaps', [ask(0, 10, [1, 2], { in: 999 }), ask(5, 1, [1, 2, 3])], [0, 1]],
  [
    'has another model',
    [ask(0, 1, [1, 2], { in: 999 }), ask(5, 1, [1, 2, 3], { model: 'small' })],
    [0, 1],
  ],
  ['shrinks for good', [ask(0, 1, [1, 2, 3]), ask(5, 1, [1, 4])], [0, 0]],
  [
    'shrinks for a while',
    [ask(0, 1, [1, 2, 3]), ask(5, 1, [1, 4]), ask(9, 1, [1, 2, 3, 5])],
    [0, 1, 0],
  ],
  ['keeps little after hours', [ask(0, 1, [1, 2, 3]), ask(9000, 1, [1, 4])], [0, 1]],
])('a request that %s', (_, requests, agents) => {
  expect(sessionIn(requests).requests.map(({ agent }) => agent)).toEqual(agents);
});

test("a turn keeps the shared blocks, and puts the previous reply's before the user's", () => {
  const requests = [
    ask(0, 1, range(5), { out: 100 }),
    ask(2, 1, range(10)),
    ask(4, 1, [0, 1, 2, 3, 50, 51, 52]),
  ];
  const { messages, requests: made } = sessionIn(requests, undefined, {
    tool_tokens: 64,
    system_tokens: 1,
  });
  const rolesOf = (at) =>
    at < 0
      ? []
      : [...rolesOf(messages[at].previous), `${messages[at].role} ${messages[at].toBlock}`];
  expect(made.map(({ lastMessage }) => rolesOf(lastMessage).join(', '))).toEqual([
    'system 2, user 5',
    'system 2, user 5, assistant 7, user 10',
    'system 2, user 4, assistant 5, user 7',
  ]);
  expect(made.map(({ hitBlocks }) => hitBlocks)).toEqual([0, 5, 4]);
});

test('a lane starts midway, primes each agent under way, advances, and recycles', () => {
  const session = sessionIn(range(11).map((turn) => ask(10 * turn, 1, range(turn + 1))));
  const playsWith = (warmup) =>
    playsOf([session], { lanes: 1, seed: 0, start: { from: 0.45, to: 0.45 }, warmup });
  const near = playsWith(2);
  expect(near.warmUp.map(({ primes }) => primes)).toEqual([[4, 5, 6]]);
  const [first, second] = near.measured;
  expect([first, second]).toMatchObject([
    { number: 0, from: 7, isMarked: true },
    { number: 1, from: 0 },
  ]);
  expect(startsOf(session, first.from, first.atMs)).toBe('0@0 0@10 0@20 0@30');

  const far = playsWith(8);
  expect(far.warmUp.map(({ number, primes }) => [number, primes])).toEqual([
    [0, range(4, 11)],
    [1, [0, 1]],
  ]);
  expect(far.measured.next().value).toMatchObject({ number: 1, from: 2 });
});

test('a call for a title is not the main agent, although it comes first', () => {
  const title = ask(0, 1, [90], { model: 'small' });
  const requests = [
    title,
    ask(1, 9, range(9)),
    agent(10, 5000, [ask(10, 1, [70]), ask(14, 1, [70, 71])]),
    ask(15, 1, range(10)),
  ];
  expect(startsOf(sessionIn(requests))).toBe('1@0 0@1 2@2 2@6 0@7');
});

test('waits and runs of blocks grow with the requests, and not with their square', () => {
  const apart = sessionIn(range(300).map((at) => ask(2 * at, 1, [at])));
  expect(apart.requests.flatMap(({ waits }) => waits)).toHaveLength(299);
  // Each prompt ends in a partial block, whose id the next one skips.
  const growing = range(1, 200).map((turn) =>
    ask(2 * turn, 1, [...range(0, 2 * turn, 2), 2 * turn - 1], { in: 64 * turn + 5 }),
  );
  expect(sessionIn(growing).requests.at(-1).blocks).toEqual([0, 199]);
});

test('a sub-agent with nothing to fork from is named', () => {
  expect(
    graphOf(readTrace({ requests: [agent(3, 1000, [ask(3, 1, [7])]), ask(5, 1, [1])] })).orphans,
  ).toEqual(['a3']);
});

test.each([
  [[ask(0, 1, [1], { in: -4 })], 'requests[0].in is -4, and not a count'],
  [
    [ask(0, 1, [1, 2, 3], { in: 70 })],
    'requests[0].hash_ids lists 3 blocks of 64 tokens, which its 70 tokens cannot fill',
  ],
  [[ask(9, 1, [1]), ask(2, 1, [1])], 'requests[1].t is 2, which is before the 9'],
  [
    [ask(0, 1, [1]), agent(1, 5, [ask(1, -1, [2])])],
    'requests[1].requests[0].api_time is -1, and not a time',
  ],
  [[ask(0, 1, [1]), agent(1, 5, [agent(1, 5, [])])], 'a sub-agent cannot have sub-agents'],
])('an impossible trace is refused with its place: %#', (requests, message) => {
  expect(() => readTrace({ requests })).toThrow(message);
});
