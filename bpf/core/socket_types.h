/* The kernel's open files, sockets and epolls. */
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

struct hlist_node {
	void *next;
} RELOCATED;

struct hlist_head {
	void *first;
} RELOCATED;

struct eventpoll {
	struct list_head rdllist;
} RELOCATED;

struct epitem {
	struct list_head rdllink;
	struct {
		int fd;
	} RELOCATED ffd;
	struct hlist_node fllink;
	struct {
		__u32 events;
	} event;
} RELOCATED;

struct file_lock_context;

struct inode {
	unsigned short i_mode;
	struct file_lock_context *i_flctx;
	unsigned long i_ino;
} RELOCATED;

struct file {
	unsigned int f_mode;
	struct inode *f_inode;
	struct hlist_head *f_ep;
	void *private_data;
} RELOCATED;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
} RELOCATED;

struct socket {
	struct file *file;
	struct sock *sk;
} RELOCATED;

struct net {
	struct {
		unsigned int inum;
	} ns;
} RELOCATED;

struct sk_buff {
	struct sk_buff *next;
	struct sock *sk;
	char cb[48]; /* TCP begins it with the first byte's sequence number */
} RELOCATED;

struct sock_common {
	__u32 skc_daddr;
	__u32 skc_rcv_saddr;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net;
	} skc_net;
	struct {
		__u8 bytes[16];
	} skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATED;

struct socket_wq {
	struct {
		struct list_head head;
	} RELOCATED wait;
} RELOCATED;

struct sock {
	struct sock_common __sk_common; // NOLINT(*-reserved-identifier)
	struct {
		struct sk_buff *next;
		struct sk_buff *prev;
		__u32 qlen;
	} sk_receive_queue;
	struct {
		atomic_t refs;
	} sk_wmem_alloc;
	int sk_sndbuf;
	__u16 sk_protocol;
	__u32 sk_ack_backlog;
	struct socket *sk_socket;
	struct socket_wq *sk_wq;
} RELOCATED;

struct request_sock {
	struct sock *sk;
} RELOCATED;

struct inet_connection_sock {
	struct {
		struct request_sock *rskq_accept_head;
	} icsk_accept_queue;
	struct {
		__u8 quick;
		__u32 lrcvtime;
	} icsk_ack;
} RELOCATED;

struct tcp_sock {
	__u64 bytes_received;
	__u64 bytes_sent;
	__u32 data_segs_in;
	__u32 rcv_nxt;
	__u32 copied_seq;
	__u32 rcv_wup;
	__u32 rcv_wnd;
	__u32 snd_wl1;
	__u32 snd_una;
	__u32 snd_nxt;
	__u32 write_seq;
	__u32 lsndtime;
} RELOCATED;

struct unix_address {
	int len;
	struct {
		char sun_path[108];
	} name[1];
} RELOCATED;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} RELOCATED;

/* Each reads a field of the socket at an address. The copy keeps that from being relocated too. */
#define READ_AS(type, sk, ...)                     \
	({                                         \
		struct type *typed = (void *)(sk); \
		BPF_CORE_READ(typed, __VA_ARGS__); \
	})
#define SOCK(sk, ...) READ_AS(sock, sk, __VA_ARGS__)
#define COMMON(sk, field) SOCK(sk, __sk_common.field)
#define INET(sk, ...) READ_AS(inet_connection_sock, sk, __VA_ARGS__)
#define TCP(sk, field) READ_AS(tcp_sock, sk, field)
#define UNIX(sk, ...) READ_AS(unix_sock, sk, __VA_ARGS__)

/* NULL if the file is no socket. */
static __always_inline struct sock *socket_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return socket && BPF_CORE_READ(socket, file) == file ? BPF_CORE_READ(socket, sk) : NULL;
}
