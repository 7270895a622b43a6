/** Pinned to 1.5.0, which ships no types: the binary of 1.6.0 crashes Node 20 as it loads. */
declare module "fs-native-extensions" {
  export function tryLock(descriptor: number, offset: number, length: number): boolean;
}
