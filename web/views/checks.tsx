import { Fragment } from 'preact';
import { describeMode } from '../../src/core/format/names.ts';
import type { CheckResult, Difference, ParityPrompt } from '../../src/core/schema/checks.ts';
import { checkSections } from '../../src/report/tables/checks.ts';
import { hasTokens, PRIVATE_PROMPT, placeOf } from '../../src/report/tables/parity.ts';
import { words } from '../../src/report/tables/section.ts';
import type { Choices } from '../address.ts';
import { Select } from '../parts/controls.tsx';
import { Badge, Card, Sections, Table } from '../parts/text.tsx';
import { OfRun } from './of-run.tsx';
import type { ViewProps } from './view.ts';

const MAX_PROMPTS = 200;
const PROMPT_END = 300;

export function Checks(props: ViewProps) {
  return (
    <OfRun
      {...props}
      subject="checks"
      title="Is the output still right?"
      about="Parity compares a server's tokens with a reference's, and an eval scores its answers."
    >
      {({ checks = [] }) => <Results checks={checks} choices={props.choices} />}
    </OfRun>
  );
}

function Results({ checks, choices }: { checks: CheckResult[]; choices: Choices }) {
  const modes = checks
    .filter((check) => check.kind === 'parity')
    .flatMap(({ server, name, modes: own }) =>
      own.map((mode) => ({ ...mode, name: `${server}, ${name}, ${describeMode(mode)}` })),
    )
    .filter(({ prompts }) => prompts.length > 0)
    .sort((a, b) => b.counts.FAIL - a.counts.FAIL);
  const mode = modes.find(({ name }) => name === choices.mode) ?? modes[0];
  const prompts =
    mode?.prompts.toSorted((a, b) => Number(b.verdict === 'FAIL') - Number(a.verdict === 'FAIL')) ??
    [];
  // Failing prompts are shown below, in full.
  const sections = checkSections(checks).map((section) => ({
    ...section,
    notes: section.notes.filter(({ prompt }) => prompt === undefined),
  }));
  return (
    <>
      <Sections sections={sections} />
      {mode && (
        <Card title="Differences, token by token" about={modes.length > 1 ? undefined : mode.name}>
          <div class="controls">
            <Select
              label="Server and mode"
              name="mode"
              value={mode.name}
              options={modes.map(({ name }) => name)}
            />
          </div>
          {prompts.slice(0, MAX_PROMPTS).map((prompt, at) => (
            <Prompt key={prompt.index} result={prompt} isOpen={at < 2} />
          ))}
        </Card>
      )}
    </>
  );
}

function Prompt({ result, isOpen }: { result: ParityPrompt; isOpen: boolean }) {
  const { index, prompt, verdict, differences } = result;
  return (
    <details open={isOpen}>
      <summary>
        <Badge tone={verdict === 'FAIL' ? 'bad' : 'warn'}>{verdict}</Badge> Prompt {index + 1}:{' '}
        {prompt.length > PROMPT_END ? `…${prompt.slice(-PROMPT_END)}` : prompt || PRIVATE_PROMPT}
      </summary>
      {differences.map((difference) => (
        <Fork key={difference.position} difference={difference} />
      ))}
    </details>
  );
}

function Fork({ difference }: { difference: Difference }) {
  const sides = [
    {
      side: 'Reference',
      standing: difference.reference_token,
      text: difference.reference_continuation,
    },
    { side: 'Server', standing: difference.server_token, text: difference.server_continuation },
  ];
  return (
    <div class="fork">
      <p>
        At position {difference.position}, {difference.reason}.
      </p>
      <dl class={difference.allowed ? 'warn' : 'bad'}>
        {sides.map(({ side, standing: { token }, text }) => (
          <Fragment key={side}>
            <dt>{side}</dt>
            <dd>
              <span class="muted">{difference.prefix}</span>
              <mark>{token}</mark>
              {text.startsWith(token) ? text.slice(token.length) : ''}
            </dd>
          </Fragment>
        ))}
      </dl>
      {hasTokens(difference) && (
        <Table
          columns={['Chosen by', 'Token', 'Rank and logprob in the reference', 'In the server'].map(
            (label) => words(label),
          )}
          rows={sides.map(({ side, standing }) => ({
            values: [
              side,
              JSON.stringify(standing.token),
              placeOf(standing.reference_rank, standing.reference_logprob),
              placeOf(standing.server_rank, standing.server_logprob),
            ],
          }))}
        />
      )}
    </div>
  );
}
