/* How patched glibc, and code from mvee-cc, reach the synchronisation agents.
 *
 * mvee puts the entry MVEE_AT_AGENT into the auxiliary vector of a program whose threads may come
 * to run in parallel. Without it, nothing is called. Its value is the address of the agent:
 *
 *   call agent + MVEE_AGENT_BEGIN     with the address of the shared word in rdi
 *   ...                               one atomic load, store or read-modify-write of that word
 *   call agent + MVEE_AGENT_END
 *
 * Every variant then performs the operations on one word in the leader's order. Both functions keep
 * every register but the flags, and use no stack beyond their return address. Pairs do not nest,
 * and no system call may come between the two. */
#ifndef MVEE_SYNCAGENTS_PROTOCOL_AGENT_H
#define MVEE_SYNCAGENTS_PROTOCOL_AGENT_H

#define MVEE_AT_AGENT 0x6d76
#define MVEE_AGENT_BEGIN 0
#define MVEE_AGENT_END 16

#endif
