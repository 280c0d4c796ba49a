import { createRequire } from 'node:module';
import type { Builder } from 'junit-report-builder';
import { groupBy } from '../../core/base/collections.ts';
import { headlineOf, printable } from '../../core/format/text.ts';
import type { Ruled } from '../../judge/outcome.ts';

export function isJunitReport(text: string): boolean {
  return text.includes('\n<testsuites name="tokendyno" ');
}

/** XML cannot hold control characters, lone surrogates, U+FFFE or U+FFFF, even as entities. */
function legal(text: string): string {
  return printable(text).replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd');
}

/** A CI system counts failures and errors, so those are exactly what keeps a run from exiting 0. */
export function renderJunit(verdicts: Ruled[]): string {
  // The library exports a class instance, whose methods an import would lose in the bundle.
  const junit: Builder = createRequire(import.meta.url)('junit-report-builder');
  const report = junit.newBuilder().name('tokendyno');
  for (const [group, cases] of groupBy(verdicts, (verdict) => verdict.group)) {
    const suite = report.testSuite().name(`${group}s`);
    for (const { name, outcome, message, exitCode } of cases) {
      const testCase = suite.testCase().className(`tokendyno.${group}`).name(legal(name));
      // The library writes this as CDATA, and escapes only the first `]]>` that would end it.
      const text = legal(message).replaceAll(']]>', ']] >');
      const summary = `${outcome}: ${headlineOf(text)}`;
      if (exitCode === 1) testCase.failure(summary).stacktrace(text);
      else if (exitCode !== 0) testCase.error(summary, undefined, text);
      else if (outcome === 'inconclusive' || outcome === 'skipped')
        testCase.skipped().standardOutput(`${outcome}: ${text}`);
      else testCase.standardOutput(text);
    }
  }
  // Jenkins's junit-10.xsd allows `skipped` on a suite but not on the root, where the library writes it too.
  return `${report.build().replace(/(<testsuites [^>]*) skipped="\d+"/, '$1')}\n`;
}
