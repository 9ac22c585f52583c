import { firstFew } from '../../api/words.ts';
import { describeRef, type ObjectRef } from '../../runtime/refs.ts';

/** How to speak of what has yet to take up a new root. */

const mostNamed = 10;

export const isWorkload = ({ group }: ObjectRef): boolean => group === 'apps';

/** Workloads come first, since it is they that may need a person. */
export function describeLaggards(laggards: ObjectRef[]): string {
  const workloads = laggards.filter(isWorkload).map(describeRef).sort();
  const others = laggards.filter((ref) => !isWorkload(ref)).map(describeRef);
  return firstFew([...workloads, ...others], Math.min(workloads.length + 3, mostNamed));
}
