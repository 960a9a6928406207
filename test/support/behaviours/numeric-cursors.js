// Gives its cursors as numbers.
export default function numericCursors(server) {
  const list = server.methods['tools/list'];
  server.methods['tools/list'] = (params) => {
    const { tools, nextCursor } = list(params);
    return { tools, nextCursor: nextCursor ? Number(nextCursor) : null };
  };
}
