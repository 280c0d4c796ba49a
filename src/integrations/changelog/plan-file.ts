import { type Planner, planSuite } from '../../run/suite/plan.ts';
import { kindOf } from './kind.ts';

/** Plans a suite or an InferenceX master config, whichever the file is. */
export const planFile: Planner = async (file, options, context, where) =>
  kindOf(file) === 'master'
    ? (await import('../inferencex/plan.ts')).planMaster(file, options, context)
    : planSuite(file, options, context, where);
