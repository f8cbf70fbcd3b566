import Stripe from 'stripe'

const secret = process.env.STRIPE_WEBHOOK_SECRET!
const payload = JSON.stringify({ id: 'evt_1', type: 'invoice.paid' })
const headers = { 'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload, secret }) }
for (const body of [payload, payload, payload.replace('evt_1', 'evt_2')])
  console.log((await fetch('http://127.0.0.1:3000/stripe', { method: 'POST', headers, body })).status)
