/* The kernel's sockets and epoll items. A suffix keeps a type apart from its namesake in kernel.h.
 */
#pragma once

#include "core/kernel.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define TCP_ESTABLISHED 1
#define TCP_CLOSE_WAIT 8
#define TCP_LISTEN 10
#define EPOLLIN 1

struct list_head___queues {
	void *next;
} RELOCATED;

struct hlist_node___queues {
	void *next;
} RELOCATED;

struct hlist_head___queues {
	void *first;
} RELOCATED;

struct epitem___queues {
	struct list_head___queues rdllink;
	struct hlist_node___queues fllink;
	struct {
		__u32 events;
	} event;
} RELOCATED;

struct inode___queues {
	unsigned long i_ino;
} RELOCATED;

struct file___queues {
	struct inode___queues *f_inode;
	struct hlist_head___queues *f_ep;
} RELOCATED;

struct net___queues {
	struct {
		unsigned int inum;
	} ns;
} RELOCATED;

struct sk_buff___queues {
	struct sk_buff___queues *next;
	struct sock___queues *sk;
	char cb[48]; /* TCP begins it with the first byte's sequence number */
} RELOCATED;

struct sock_common___queues {
	__u32 skc_rcv_saddr;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net___queues *net;
	} skc_net;
	struct {
		__u8 bytes[16];
	} skc_v6_rcv_saddr;
} RELOCATED;

struct sock___queues {
	struct sock_common___queues __sk_common; // NOLINT(*-reserved-identifier)
	struct {
		struct sk_buff___queues *next;
		struct sk_buff___queues *prev;
		__u32 qlen;
	} sk_receive_queue;
	struct {
		atomic_t refs;
	} sk_wmem_alloc;
	int sk_sndbuf;
	__u16 sk_protocol;
	__u32 sk_ack_backlog;
	struct socket *sk_socket;
} RELOCATED;

struct request_sock___queues {
	struct sock___queues *sk;
} RELOCATED;

struct inet_connection_sock___queues {
	struct {
		struct request_sock___queues *rskq_accept_head;
	} icsk_accept_queue;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
} RELOCATED;

struct tcp_sock___queues {
	__u64 bytes_received;
	__u64 bytes_sent;
	__u32 rcv_nxt;
	__u32 copied_seq;
	__u32 rcv_wup;
	__u32 rcv_wnd;
	__u32 snd_una;
	__u32 write_seq;
	__u32 lsndtime;
} RELOCATED;

struct unix_address___queues {
	int len;
	struct {
		char sun_path[108];
	} name[1];
} RELOCATED;

struct unix_sock___queues {
	struct unix_address___queues *addr;
	struct sock___queues *peer;
} RELOCATED;

/* Each reads a field of the socket at an address. The copy keeps that from being relocated too. */
#define READ_AS(type, sk, ...)                     \
	({                                         \
		struct type *typed = (void *)(sk); \
		BPF_CORE_READ(typed, __VA_ARGS__); \
	})
#define SOCK(sk, ...) READ_AS(sock___queues, sk, __VA_ARGS__)
#define COMMON(sk, field) SOCK(sk, __sk_common.field)
#define INET(sk, ...) READ_AS(inet_connection_sock___queues, sk, __VA_ARGS__)
#define TCP(sk, field) READ_AS(tcp_sock___queues, sk, field)
#define UNIX(sk, ...) READ_AS(unix_sock___queues, sk, __VA_ARGS__)
