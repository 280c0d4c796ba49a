/** Reads a server's own Prometheus counters, without the product's parser. */

export async function countedBy(url, names) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
  return names.map((name) =>
    lines
      .filter((line) => line.split(/[{ ]/)[0] === name)
      .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0),
  );
}

/** A gate makes a cell keep the growth of these counters during its load. */
export const keeping = (names) => ({
  max: Object.fromEntries(names.map((name) => [`counter.${name}`, 1e9])),
});
