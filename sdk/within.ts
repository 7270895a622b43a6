/** The promise's value, or "overdue" if it takes longer than this. The work behind it goes on. */
export async function within<Value>(milliseconds: number, promise: Promise<Value>): Promise<Value | "overdue"> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise<"overdue">((resolve) => (timer = setTimeout(resolve, milliseconds, "overdue")));
  try {
    return await Promise.race([promise, overdue]);
  } finally {
    clearTimeout(timer);
  }
}
