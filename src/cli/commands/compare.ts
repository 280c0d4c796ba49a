import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { checkOutput } from '../../core/base/output-file.ts';
import { writeTextFile } from '../../core/base/text-file.ts';
import { group, option } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { filePath, flag } from '../../core/options/values.ts';
import { locateRun } from '../../core/store/read.ts';
import { RUN_FILE } from '../../core/store/run-folder.ts';
import { readResults } from '../../integrations/importers/read.ts';
import { compare } from '../../judge/gates/compare.ts';
import { verdictsOf } from '../../judge/outcome.ts';
import { isJunitReport, renderJunit } from '../../report/render/junit.ts';
import { renderMarkdown } from '../../report/render/markdown.ts';
import { answerOf, answerSections } from '../../report/tables/answer.ts';
import { judgementSections } from '../../report/tables/comparison.ts';
import { command, json, strict } from '../command.ts';
import { announce, printJson, printSections, warn } from '../terminal.ts';

/**
 * This invisible comment marks a summary, so that a later comparison knows that it may replace the
 * file.
 */
const SUMMARY_MARK = '<!-- tokendyno compare -->\n';

export const compareCommand = command({
  options: {
    ...sharedAt('compare'),
    strict,
    json,
    ...group('Output', [], {
      summary: option(filePath, 'Also write Markdown here.'),
      junit: option(filePath, 'Also write JUnit XML here.'),
      force: option(flag, 'Let --summary and --junit replace files that are no earlier reports.'),
    }),
  },
  async run(options) {
    const { summary, junit, force, out } = options;
    // A side such as `published` reads any run of the store.
    const stored = existsSync(out) ? readdirSync(out) : [];
    const inputs = [...options.baseline, ...(options.candidate ?? []), ...stored]
      .map((name) => locateRun(name, out))
      .flatMap((path) => [path, join(path, RUN_FILE)]);
    if (summary && junit && resolve(summary) === resolve(junit))
      throw new UsageError('--summary and --junit name the same file.');
    if (summary)
      checkOutput(summary, {
        inputs,
        isEarlierOutput: (text) => text.startsWith(SUMMARY_MARK),
        force,
      });
    if (junit) checkOutput(junit, { inputs, isEarlierOutput: isJunitReport, force });

    const result = await compare(options, {
      read: readResults,
      warn,
    });

    const sections = judgementSections(result);
    if (options.json) printJson(result);
    else await printSections(sections);
    if (summary)
      writeTextFile(
        summary,
        SUMMARY_MARK +
          renderMarkdown([...answerSections(answerOf({ ...result, cells: [] })), ...sections]),
      );
    if (junit) writeTextFile(junit, renderJunit(verdictsOf(result)));
    return announce(result);
  },
});
