/* Joins QLCC's sender to the kernel's TCP. sender.h is policies/congestion/sender/, translated. */

typedef unsigned char __u8;
typedef unsigned short __u16, __be16, __sum16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>
#include "sender.h"

enum { MAP_ARRAY = 2, MAP_LRU_HASH = 9, MAP_SK_STORAGE = 24, NO_PREALLOC = 1, CREATE = 1 };
enum { PACING_NONE, PACING_NEEDED };
enum { MAX_WINDOW = 1 << 20 };

/* Only the fields in use: libbpf finds their places in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sock_common { __be32 skc_daddr, skc_rcv_saddr; };
struct sock {
	struct sock_common __sk_common;
	unsigned long sk_pacing_rate, sk_max_pacing_rate;
	__u32 sk_pacing_status;
};
struct tcp_sock { __u32 snd_cwnd, snd_cwnd_clamp, snd_ssthresh, mss_cache; __u64 tcp_mstamp; };
struct rate_sample { long rtt_us; int losses; __u32 acked_sacked; _Bool is_app_limited, is_retrans; };
#pragma clang attribute pop

struct tcp_congestion_ops {
	void (*init)(__u64 *), (*cong_control)(__u64 *);
	__u32 (*ssthresh)(__u64 *), (*undo_cwnd)(__u64 *);
	__u32 (*min_tso_segs)(__u64 *), (*sndbuf_expand)(__u64 *);
	char name[16];
};

#define MAP(name, kind, key_type, value_type, extra) \
	struct { __uint(type, kind); __type(key, key_type); __type(value, value_type); extra; } \
	name SEC(".maps")

MAP(policy, MAP_ARRAY, __u32, struct Policy, __uint(max_entries, 1));
/* From the kernel's monotonic clock to the time of day, in microseconds. */
MAP(clock, MAP_ARRAY, __u32, __s64, __uint(max_entries, 1));
/* An IPv4 address, and the time of day at which that host last handed over, or is about to. */
MAP(hints, MAP_LRU_HASH, __be32, __s64, __uint(max_entries, 16384));
MAP(senders, MAP_SK_STORAGE, int, struct Sender, __uint(map_flags, NO_PREALLOC));

static __always_inline __s64 stored(void *map, __u32 key)
{
	__s64 *value = bpf_map_lookup_elem(map, &key);
	return value ? *value : 0;
}

SEC("struct_ops/init")
void init(__u64 *arguments)
{
	struct sock *sk = (void *)arguments[0];

	bpf_sk_storage_delete(&senders, sk);
	if (sk->sk_pacing_status == PACING_NONE)
		sk->sk_pacing_status = PACING_NEEDED;
}

SEC("struct_ops/cong_control")
void cong_control(__u64 *arguments)
{
	struct sock *sk = (void *)arguments[0];
	struct tcp_sock *tp = (void *)sk;
	struct rate_sample *sample = (void *)arguments[SAMPLE_ARGUMENT];
	__u32 first = 0;
	struct Policy *p = bpf_map_lookup_elem(&policy, &first);
	struct Sender *s = bpf_sk_storage_get(&senders, sk, 0, CREATE);
	struct Ack ack = {
		.now = tp->tcp_mstamp + stored(&clock, 0),
		.rtt = sample->is_retrans ? 0 : sample->rtt_us,
		.delivered = sample->acked_sacked,
		.lost = max(sample->losses, 0),
		.limited = sample->is_app_limited,
		.hint = max(stored(&hints, sk->__sk_common.skc_daddr),
			    stored(&hints, sk->__sk_common.skc_rcv_saddr)),
	};

	if (!p || !s)
		return;
	on_ack(s, p, &ack);
	if (!s->window)
		return;
	__u64 bytes_per_s = (__u64)s->pacing * tp->mss_cache / 1000;

	tp->snd_cwnd = min(min(s->window, MAX_WINDOW), tp->snd_cwnd_clamp);
	sk->sk_pacing_rate = bytes_per_s < sk->sk_max_pacing_rate ? bytes_per_s : sk->sk_max_pacing_rate;
}

/* Loss alone never shrinks the window. */
SEC("struct_ops/ssthresh")
__u32 ssthresh(__u64 *arguments) { return ((struct tcp_sock *)arguments[0])->snd_ssthresh; }

SEC("struct_ops/undo_cwnd")
__u32 undo_cwnd(__u64 *arguments) { return ((struct tcp_sock *)arguments[0])->snd_cwnd; }

/* The default, two packets at once, would be a queue of its own on a slow link. */
SEC("struct_ops/min_tso_segs")
__u32 min_tso_segs(__u64 *arguments) { return 1; }

/* Under heavy loss a hole takes many round trips to fill, and all sent since must be kept. */
SEC("struct_ops/sndbuf_expand")
__u32 sndbuf_expand(__u64 *arguments) { return 8; }

SEC(".struct_ops")
struct tcp_congestion_ops qlcc = {
	.init = init,
	.cong_control = cong_control,
	.ssthresh = ssthresh,
	.undo_cwnd = undo_cwnd,
	.min_tso_segs = min_tso_segs,
	.sndbuf_expand = sndbuf_expand,
	.name = NAME_PLACEHOLDER,
};

/* Gives the loaded sender one acknowledgement without a socket, to compare it with the simulator. */
struct Step { struct Sender sender; struct Ack ack; };
MAP(steps, MAP_ARRAY, __u32, struct Step, __uint(max_entries, 1));

SEC("syscall")
int step(void *unused)
{
	__u32 first = 0;
	struct Policy *p = bpf_map_lookup_elem(&policy, &first);
	struct Step *given = bpf_map_lookup_elem(&steps, &first);

	return p && given ? on_ack(&given->sender, p, &given->ack) : 0;
}

/* The kernel lets only programs that declare this replace its congestion control. */
char licence[] SEC("license") = "GPL";
