/** Calls `onLine` for each line. From Node 24 on, readline also breaks at U+2028 and U+2029, which JSON may hold. */
export function eachLine(stream, onLine) {
  let rest = '';
  stream.setEncoding('utf8').on('data', (piece) => {
    const lines = piece.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) onLine(line);
  });
}
