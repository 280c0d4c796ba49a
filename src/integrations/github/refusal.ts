/** Says why GitHub refused a request. */

import { isObject, parseObject } from '../../core/base/json.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Answer } from '../../measure/transport/http.ts';

/** These are the permissions that our requests need, for an answer that does not name them itself. */
const PERMISSIONS: [RegExp, string][] = [
  [/\/permission$/, 'metadata: read'],
  [/\/check-runs\b/, 'checks: write'],
  [/^(POST|PATCH) /, 'pull-requests: write'],
  [/\/actions\/(runs|workflows)\//, 'actions: read'],
  [/\/(pulls|issues)\b/, 'pull-requests: read'],
  [/./, 'contents: read'],
];

/** Returns GitHub's message, followed by the `errors` in which a 422 names what was wrong. */
export function reasonIn({ body }: Answer): string {
  const { message = '', errors = [] } = parseObject(body) ?? {};
  const details = [errors]
    .flat()
    .map((error) =>
      isObject(error) ? [error.field, error.message ?? error.code].join(' ').trim() : error,
    );
  const reason = details.length > 0 ? `${message}: ${details.join('; ')}` : String(message);
  return excerpt(reason.replace(/\.$/, ''), 600);
}

/** `request` is a method and a path, which GitHub answered with a 403 that is no rate limit. */
export function permissionAdvice(request: string, { headers }: Answer): string {
  // GitHub writes `issues=write; pull_requests=write`, where either is enough.
  const accepted = String(headers?.['x-accepted-github-permissions'] ?? '')
    .replaceAll('=', ': ')
    .replaceAll('_', '-')
    .replace(/; */g, '" or "');
  const needed = excerpt(accepted, 200) || PERMISSIONS.find(([path]) => path.test(request))?.[1];
  return `The token probably lacks the permission "${needed}". Grant it in the job's permissions, or in the token's own settings.`;
}
