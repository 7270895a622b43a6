/** `count` is always complete. `items` holds the first thousand, so that a report stays small. */
export interface Listing<Item> {
  count: number;
  readonly items: Item[];
}

const MAX_ITEMS = 1000;

export function emptyListing<Item>(): Listing<Item> {
  return { count: 0, items: [] };
}

/** Counts the item, and says whether there was room to keep it. */
export function list<Item>(listing: Listing<Item>, item: Item): boolean {
  if (++listing.count > MAX_ITEMS) return false;
  listing.items.push(item);
  return true;
}
