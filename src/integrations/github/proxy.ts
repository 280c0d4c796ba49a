/** Finds the proxy that a GitHub runner would use, from the same variables. */

import type { Environment } from '../../core/base/variables.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** As on a runner, a lower-case variable comes first, and a loopback address is never proxied. */
export function proxyFor({ protocol, hostname, port }: URL, env: Environment): string | undefined {
  const variable = (name: string): string | undefined =>
    env[name]?.trim() || env[name.toUpperCase()]?.trim() || undefined;
  const isSecure = protocol === 'https:';
  const names = [`.${hostname}`, `.${hostname}:${port || (isSecure ? 443 : 80)}`];
  const exempt =
    variable('no_proxy')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  const isExempt = exempt.some(
    (host) => host === '*' || names.some((name) => name.endsWith(host.replace(/^\*?\.?/, '.'))),
  );
  if (isExempt || LOOPBACK.test(hostname)) return undefined;
  return variable(isSecure ? 'https_proxy' : 'http_proxy');
}
