/** Shows the whole log of a server that failed, and the links that lead to it. */

import type { Log } from '../../src/report/site/logs.ts';
import type { RunSummary } from '../../src/report/site/pages.ts';
import { hrefTo } from '../address.ts';
import { useData } from '../data.ts';
import { Card, Verbatim, Waiting } from '../parts/text.tsx';
import { describeDate, type ViewProps } from './view.ts';

const MAX_LINKS = 8;

export function LogLinks({ run, server }: { run?: RunSummary; server?: string }) {
  const logs = (run?.logs ?? [])
    .map((log, at) => ({ ...log, href: hrefTo('log', { run: run?.id, log: String(at) }) }))
    .filter((log) => (server ?? log.server) === log.server);
  if (logs.length === 0) return null;
  const isOneEach = new Set(logs.map((log) => log.server)).size === logs.length;
  return (
    <>
      {logs.slice(0, MAX_LINKS).map((log) => (
        <a key={log.name} href={log.href}>
          The whole log of {log.server}
          {isOneEach ? '' : ` (${log.name})`} →
        </a>
      ))}
    </>
  );
}

/** A report that lies in its run's folder can link to the file, which stays behind if the report is shared. */
export function LogText({ log: { name, text }, run, isWhole }: LogTextProps) {
  if (text !== undefined) return <Verbatim text={text || '(empty)'} isWhole={isWhole} />;
  const isBeside =
    location.protocol === 'file:' && location.pathname.endsWith(`${run}/report.html`);
  return (
    <p>
      It may hold your prompts, so it is only in the run's folder:{' '}
      {isBeside ? <a href={`./${name}`}>{name}</a> : <code>{`${run}/${name}`}</code>}
    </p>
  );
}

interface LogTextProps {
  log: Log;
  run: string;
  isWhole?: boolean;
}

export function LogView({ overview, choices }: ViewProps) {
  const run = overview.runs.find(({ id }) => id === choices.run);
  const named = run?.logs?.[Number(choices.log)];
  const log = useData<Log>(named && `log/${choices.run}/${choices.log}`);
  if (!run || !named) return <Waiting on={null} />;
  return (
    <Card>
      <h1>The log of {named.server}</h1>
      <p class="muted">
        {named.name} ·{' '}
        <a href={hrefTo('summary', { run: run.id })}>run of {describeDate(run.date)}</a>
      </p>
      {log ? <LogText log={log} run={run.id} isWhole /> : <Waiting on={log} />}
    </Card>
  );
}
