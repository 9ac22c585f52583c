/** Remembers what a pure function gave for the last `size` texts. A CA is read once and not once for each leaf. */
export function recent<T>(size: number, compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    const result = results.has(text) ? (results.get(text) as T) : compute(text);
    results.delete(text);
    results.set(text, result);
    if (results.size > size) results.delete(results.keys().next().value as string);
    return result;
  };
}
