/** A command that fails in a workflow may leave no run. It then leaves its error, for the check to show. */

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import * as z from 'zod';
import { parseObject } from '../base/json.ts';
import { writeTextFile } from '../base/text-file.ts';
import { type WorkflowJob, workflowJobId } from '../schema/workflow-job.ts';

const FAILURES = 'failures';

export interface Failure {
  workflow: WorkflowJob;
  message: string;
}

/** The file may come from a pull request's artifact, so its shape is checked. */
const failure: z.ZodType<Failure> = z.object({
  workflow: z.object({
    run: z.string(),
    attempt: z.int(),
    job: z.string(),
    check_run: z.int().optional(),
    row: z
      .object({
        index: z.int(),
        total: z.int(),
        servers: z.string().optional(),
        system: z.string().optional(),
      })
      .optional(),
  }),
  message: z.string(),
});

export function saveFailure(store: string, { workflow, message }: Failure): void {
  const name = `${workflow.run}-${workflow.attempt}-${workflowJobId(workflow)}.json`;
  writeTextFile(join(store, FAILURES, name), `${JSON.stringify({ workflow, message })}\n`);
}

/** Finds failures at any depth, since downloaded artifacts may nest them. */
export function failuresUnder(folder: string): Failure[] {
  const files = existsSync(folder)
    ? globSync(`**/${FAILURES}/*.json`, { cwd: folder, absolute: true }).sort()
    : [];
  return files.flatMap(
    (file) => failure.safeParse(parseObject(readFileSync(file, 'utf8'))).data ?? [],
  );
}
