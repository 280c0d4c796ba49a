/** Reads which packages a Python has, and which folders they were installed from. */

import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { globSync } from 'tinyglobby';
import { parseObject } from '../../../core/base/json.ts';
import { namesIn } from '../../../core/store/run-folder.ts';

export interface PythonPackage {
  /** Its record in `site-packages`, whose name holds its version. */
  record: string;
  /** It was installed from these local paths, or is imported from them. */
  sources: string[];
}

export function isPython(program: string): boolean {
  return /^python[\d.]*t?$/.test(basename(program));
}

/** The script that an installer writes for a package's command is far smaller than this. */
const MAX_ENTRY_POINT_BYTES = 4096;

export function runsOnPython(program: string): boolean {
  if (isPython(program)) return true;
  const isSmall = statSync(program).size <= MAX_ENTRY_POINT_BYTES;
  return isSmall && /^#!.*python/.test(readFileSync(program, 'latin1'));
}

/** `program` is a Python, or a script that was installed beside one. Its links must not be resolved. */
export function packagesBeside(program: string, home: string | undefined): PythonPackage[] {
  const prefix = dirname(dirname(program));
  const isVirtual = existsSync(join(prefix, 'pyvenv.cfg'));
  const others = isVirtual ? [] : [join(prefix, 'local'), ...(home ? [join(home, '.local')] : [])];
  const sites = [prefix, ...others].flatMap((folder) =>
    globSync('python*/{site,dist}-packages', {
      cwd: join(folder, 'lib'),
      absolute: true,
      onlyDirectories: true,
      expandDirectories: false,
    }),
  );
  return sites.flatMap((site) =>
    namesIn(site)
      .filter((name) => /\.(dist-info|pth|egg-link)$/.test(name))
      .map((name) => ({ record: join(site, name), sources: sourcesIn(join(site, name)) })),
  );
}

/** Installers note a local source in `direct_url.json` (PEP 610), and older ones in a list of paths. */
function sourcesIn(record: string): string[] {
  const isList = !record.endsWith('.dist-info');
  const file = isList ? record : join(record, 'direct_url.json');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  if (isList) return text.split('\n').filter(isAbsolute);
  const url = String(parseObject(text)?.url);
  return url.startsWith('file:///') ? [fileURLToPath(url)] : [];
}
