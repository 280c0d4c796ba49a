import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../core/base/errors.ts';
import { option } from '../../core/options/option.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { count, filePath, flag, folderPath, text } from '../../core/options/values.ts';
import { inEitherLayout } from '../../integrations/inferencex/layout.ts';
import { watchStore } from '../../report/site/contents.ts';
import type { Milestone } from '../../report/site/pages.ts';
import { exportSite, serveSite } from '../../report/site/serve.ts';
import { command, json } from '../command.ts';
import { catchInterrupts, EXIT } from '../exit.ts';
import { print, warn } from '../terminal.ts';

const USUAL_CHANGELOG = 'perf-changelog.yaml';

async function milestonesIn(named: string | undefined): Promise<Milestone[]> {
  const usual = inEitherLayout(USUAL_CHANGELOG);
  if (named === undefined && !existsSync(usual)) return [];
  const { readMilestones } = await import('../../integrations/inferencex/milestones.ts');
  return readMilestones(named ?? usual).catch((error: unknown) => {
    if (named) throw error;
    warn(`${usual} is left out: ${messageOf(error)}`);
    return [];
  });
}

export const dashboardCommand = command({
  options: {
    host: option(text, 'The address to listen on.', { value: '<address>', default: '127.0.0.1' }),
    port: option(count(0, 65_535), 'The port. 0 picks a free one.', { default: 7350 }),
    export: option(folderPath, 'Write a static site there, and serve nothing.'),
    force: option(flag, 'Let the export replace files that are no earlier export.'),
    changelog: option(filePath, 'Its entries are marked in history.', {
      otherwise: USUAL_CHANGELOG,
    }),
    out: OUTPUT.out,
    json,
  },
  async run({ out, host, port, export: folder, force, changelog, json }) {
    const current = watchStore(out, await milestonesIn(changelog), warn, {
      checksAll: folder !== undefined,
    });
    if (folder) {
      await exportSite(await current(), folder, force);
      print(json ? JSON.stringify({ folder }) : `Open ${folder}/index.html`);
      return EXIT.ok;
    }

    const server = await serveSite(current, host, port);
    const url = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`;
    print(json ? JSON.stringify({ url }) : `Open ${url}`);
    await once(catchInterrupts(), 'abort');
    server.close().closeAllConnections();
    return EXIT.ok;
  },
});
