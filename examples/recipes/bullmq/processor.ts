// The recipe has its reader save that file under this name.
export { processor } from '../../brokers/bullmq.js'
