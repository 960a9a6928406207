const NEWLINE = 10;

/** Gives a function to feed with chunks. A line is passed on in its pieces, so that its arrival can be timed before it is joined. */
export function splitLines(onLine) {
  let pieces = [];
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const line = pieces;
      line.push(chunk.subarray(start, end));
      pieces = [];
      start = end + 1;
      onLine(line);
    }
    if (start < chunk.length) pieces.push(chunk.subarray(start));
  };
}

export function textOf(pieces) {
  return (pieces.length === 1 ? pieces[0] : Buffer.concat(pieces)).toString();
}
