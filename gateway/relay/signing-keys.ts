export { SIGNING_KEY_TABLES, signingKey } from '../../store/signing-keys.ts';
