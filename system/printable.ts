const UNSAFE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/**
 * Servers, agents and repositories write some of what a person is shown, and must not be able to move the cursor or
 * reorder the text. Inside a JSON string, the escapes mean the same as what they replace.
 */
export function printable(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
