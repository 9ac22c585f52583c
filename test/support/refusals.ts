import { StoreError } from '../../src/runtime/store.ts';

/** A `wrap` for a world: the store refuses those calls of `method` whose arguments pass `isRefused`. */
export const refuses = (method, isRefused, message) => (store) => ({
  ...store,
  [method]: (...request) =>
    isRefused(...request) ? Promise.reject(new StoreError('Refused', message)) : store[method](...request),
});
