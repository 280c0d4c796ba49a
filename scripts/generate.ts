/** Writes the files that derive from the options and the glossary. They are committed, so that editors and readers find them. */

import { writeFileSync } from 'node:fs';
import { glossaryPage } from './glossary-page.ts';
import { optionsPage } from './options-page.ts';
import { suiteJsonSchema } from './suite-schema.ts';

writeFileSync('suite.schema.json', suiteJsonSchema());
writeFileSync('docs/options.md', await optionsPage());
writeFileSync('docs/glossary.md', glossaryPage());
