// With "node --import ./set-clock.js?MILLISECONDS", a process starts at that time.
const offset = Number(new URL(import.meta.url).search.slice(1)) - Date.now();
const { now } = Date;

Date.now = () => now() + offset;
globalThis.Date = new Proxy(Date, {
  construct: (target, args) => new target(...(args.length > 0 ? args : [Date.now()])),
});
