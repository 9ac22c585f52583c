/** Remembers what a pure function gave for its last `size` arguments. A CA is read once, and not once for each leaf. */
export function recent<From, To>(size: number, compute: (from: From) => To): (from: From) => To {
  const results = new Map<From, To>();
  return (from) => {
    const result = results.has(from) ? (results.get(from) as To) : compute(from);
    results.delete(from);
    results.set(from, result);
    if (results.size > size) results.delete(results.keys().next().value as From);
    return result;
  };
}
