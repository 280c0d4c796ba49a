/** Writes the text of a first GitHub workflow. docs/pipelines.md describes its jobs. */

import { stringify } from 'yaml';
import { UsageError } from '../../core/base/errors.ts';

export const WORKFLOW_PATH = '.github/workflows/performance.yml';
export const PLACEHOLDER_ACTION = 'your-org/tokendyno@main';

export interface FirstWorkflow {
  /** The suite's path from the root of the repository. */
  suite: string;
  action: string;
  runner: string;
}

function scalar(value: string): string {
  // GitHub would evaluate an expression even inside quotes.
  if (/\$\{\{|\n/.test(value))
    throw new UsageError(
      'the suite, --action and --runner cannot hold an expression or a line break.',
    );
  return stringify(value, { lineWidth: 0 }).trimEnd();
}

export function workflowText({ suite, action, runner }: FirstWorkflow): string {
  if (!/^([\w.-]+\/[\w./-]+@[\w./-]+|\.\/[\w./-]*)$/.test(action))
    throw new UsageError(`--action: write a repository and a ref, like ${PLACEHOLDER_ACTION}.`);

  return `# Measures each pull request against its merge base, and posts the verdict as a check and a comment.
name: performance
on:
  pull_request:
  # A fork's pull request runs only when someone with write access comments "/ci bench".
  issue_comment: { types: [created] }

jobs:
  start:
    if: github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/ci ')
    runs-on: ubuntu-latest
    permissions: { checks: write, contents: read, pull-requests: write }
    outputs: { started: "\${{ steps.tokendyno.outputs.started }}" }
    steps:
      # Every job has this step, which does the part that the job's key names.
      - &tokendyno
        id: tokendyno
        uses: ${scalar(action)} # The address of your copy of tokendyno.
        with:
          suite: ${scalar(suite)}
          against: true
          needs: \${{ toJSON(needs) }}
  # Only this job runs the pull request's code, so its token cannot write.
  measure:
    needs: start
    if: needs.start.outputs.started
    runs-on: ${scalar(runner)} # This machine must be able to build and start the server.
    permissions: { contents: read }
    steps: [*tokendyno]
  report:
    needs: [start, measure]
    if: always() && needs.start.outputs.started
    runs-on: ubuntu-latest
    permissions: { actions: read, checks: write, pull-requests: write }
    steps: [*tokendyno]
`;
}
