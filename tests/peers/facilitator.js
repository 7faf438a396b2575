// A facilitator of x402 version 2 for the scheme `exact` by EIP-3009, with a pretended chain.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { verifyTypedData } from "viem";

export const NETWORK = "eip155:84532";
const USDC = { name: "USDC", version: "2", chainId: 84532, verifyingContract: "0x036CbD53842c5426634e7929541eC2318f3dCF7e" };
const FIELDS = { from: "address", to: "address", value: "uint256", validAfter: "uint256", validBefore: "uint256", nonce: "bytes32" };
const types = { TransferWithAuthorization: Object.entries(FIELDS).map(([name, type]) => ({ name, type })) };

/** `next` is how the next settlement goes wrong: "reverts" or "breaks". */
export const chain = { funds: new Map(), nonces: new Set(), next: null };
const funds = (wallet) => chain.funds.get(wallet) ?? 0n;

async function fault({ x402Version, paymentPayload, paymentRequirements: terms }) {
  const { signature, authorization: message } = paymentPayload.payload;
  const now = Date.now() / 1000;
  const signed = { address: message.from, domain: USDC, types, primaryType: "TransferWithAuthorization", message, signature };
  if (x402Version !== 2 || paymentPayload.x402Version !== 2) return "invalid_x402_version";
  if (terms.scheme !== "exact") return "unsupported_scheme";
  if (terms.network !== NETWORK) return "invalid_network";
  if (terms.asset !== USDC.verifyingContract) return "invalid_payment_requirements";
  if (!(await verifyTypedData(signed).catch(() => false))) return "invalid_exact_evm_payload_signature";
  if (message.to.toLowerCase() !== terms.payTo.toLowerCase()) return "invalid_exact_evm_payload_recipient_mismatch";
  if (message.value !== terms.amount) return "invalid_exact_evm_payload_authorization_value_mismatch";
  if (message.validAfter > now) return "invalid_exact_evm_payload_authorization_valid_after";
  if (message.validBefore < now) return "invalid_exact_evm_payload_authorization_valid_before";
  if (funds(message.from) < BigInt(message.value)) return "insufficient_funds";
  return chain.nonces.has(message.nonce) ? "invalid_transaction_state" : undefined;
}

async function answer(request) {
  if (request.headers.authorization !== "Bearer a-key") return [401, { error: "unauthorized" }];
  const body = await json(request);
  const { from: payer, to, value, nonce } = body.paymentPayload.payload.authorization;
  const reason = await fault(body);
  if (request.url === "/x402/verify") return [200, { isValid: !reason, invalidReason: reason, payer }];
  if (request.url !== "/x402/settle") return [404, {}];
  const mishap = chain.next;
  chain.next = null;
  if (mishap === "breaks") return [500, {}];
  if (reason || mishap) {
    return [200, { success: false, errorReason: reason ?? "invalid_transaction_state", payer, transaction: "", network: NETWORK }];
  }
  chain.nonces.add(nonce);
  chain.funds.set(payer, funds(payer) - BigInt(value)).set(to, funds(to) + BigInt(value));
  return [200, { success: true, payer, transaction: `0x${randomBytes(32).toString("hex")}`, network: NETWORK }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");
export const url = `http://127.0.0.1:${server.address().port}/x402`;
