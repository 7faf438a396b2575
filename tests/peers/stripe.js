// Signs the event on standard input with Stripe's own library: node stripe.js SECRET SECONDS_AGO
import { text } from "node:stream/consumers";
import Stripe from "stripe";

const [secret, age] = process.argv.slice(2);
const timestamp = Math.floor(Date.now() / 1000) - Number(age);
console.log(Stripe.webhooks.generateTestHeaderString({ payload: await text(process.stdin), secret, timestamp }));
