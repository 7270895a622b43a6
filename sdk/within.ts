/** The promise's value, or "overdue" if it takes longer than this. The work behind it goes on. */
export function within<Value>(milliseconds: number, promise: Promise<Value>): Promise<Value | "overdue"> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, milliseconds, "overdue");
    const ending =
      <Given>(settle: (given: Given) => void) =>
      (given: Given): void => {
        clearTimeout(timer);
        settle(given);
      };
    promise.then(ending(resolve), ending(reject));
  });
}
