#include "runtime/rust/tokio.h"
#include "runtime/rust/wait_frames.h"
#include "stacks.h"
#include "symbols/rust_names.h"

TEST(both_manglings_give_one_name_with_no_hash_and_no_generic_arguments)
{
	static const char *const cases[][2] = {
		{"_ZN3std4sync5mutex14Mutex$LT$T$GT$4lock17h0123456789abcdefE.llvm.12",
		 "std::sync::mutex::Mutex::lock"},
		{"_RNvMNtNtCs1_3std4sync5mutexINtB2_5MutexyE4lock",
		 "std::sync::mutex::Mutex::lock"},
		{"_RINvCs1_3app4sortFEyE", "app::sort"},
		{"_ZN3app5serve28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		 "app::serve::{{closure}}"},
		{"_ZN5CacheIiE6insertEi", "Cache<int>::insert"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_new_text(symbol_display_name(cases[i][0]), cases[i][1]);
	assert_new_text(rust_plain_name("<app::Log<fn() -> u8> as core::ops::Drop>::drop"),
			"<app::Log as core::ops::Drop>::drop");
}

TEST(code_is_the_programs_unless_its_crate_or_its_source_is_a_librarys)
{
	static const struct {
		const char *function, *path;
		enum frame_role role;
	} cases[] = {
		{"app::serve", NULL, FRAME_OWN},
		{"stdout_log::flush", NULL, FRAME_OWN},
		{"app::serve", "/rustc/1/library/core/src/ptr/mod.rs", FRAME_OWN},
		{"<app::Log as core::ops::Drop>::drop", NULL, FRAME_OWN},
		{"<alloc::vec::Vec as app::Store>::put", NULL, FRAME_OWN},
		{"<&mut std::fs::File as std::io::Write>::write", NULL, FRAME_RUNTIME},
		{"<F as core::future::Future>::poll", NULL, FRAME_RUNTIME},
		{"parking_lot_core::parking_lot::park", NULL, FRAME_RUNTIME},
		{"tokio::time::sleep", NULL, FRAME_LIBRARY},
		{"sled::Tree::get", "/root/.cargo/registry/src/a/sled-1/src/tree.rs",
		 FRAME_LIBRARY},
		{"lock<u64>", "/rustc/1/library/std/src/sync/mutex.rs", FRAME_RUNTIME},
		{"{async_fn#0}", "/src/main.rs", FRAME_OWN},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(rust_role(cases[i].function, cases[i].path), cases[i].role);
}

TEST(an_inlined_task_is_named_by_its_generic_argument)
{
	assert_new_text(rust_own_argument("<tokio::Harness<core::Pin<app::serve::{closure#0}>, "
					  "alloc::Arc<tokio::Handle>>>::poll"),
			"app::serve::{closure#0}");
	assert_null(rust_own_argument("tokio::poll::<tokio::launch::{closure#0}, app::State>"));
}

static enum rust_wait wait_at(const char *frames, bool is_parked)
{
	struct stack *stack = stack_of(frames);

	return rust_wait_in(&(GPtrArray){(void **)stack->frames, stack->depth}, is_parked);
}

TEST(a_wait_goes_by_the_frames_inside_the_programs)
{
	assert_int_equal(wait_at("~syscall < ~std::sys::Mutex::lock_contended < "
				 "~std::sys::Condvar::wait < app::work",
				 false),
			 RUST_WAIT_MUTEX);
	assert_int_equal(wait_at("~syscall < ~parking_lot_core::park < "
				 "+dashmap::lock::RawRwLock::lock_shared_slow",
				 false),
			 RUST_WAIT_PARKING_RWLOCK);
	assert_int_equal(wait_at("~syscall < ~std::sys::Condvar::wait < app::set_up < "
				 "~std::sys::Once::call",
				 false),
			 RUST_WAIT_CONDVAR);
	assert_int_equal(wait_at("~syscall < ~std::thread::park < "
				 "~std::sync::mpmc::array::Channel::send < app::work",
				 true),
			 RUST_WAIT_SEND);
	assert_int_equal(wait_at("~syscall < app::work", true), RUST_WAIT_PARK);
}

TEST(a_wait_that_may_be_for_a_lock_is_never_idle)
{
	assert_int_equal(wait_at("~syscall < app::work < +tokio::runtime::task::raw::poll", false),
			 RUST_WAIT_UNKNOWN);
	assert_int_equal(wait_at("~syscall < ~parking_lot_core::park < other::Lock::take", false),
			 RUST_WAIT_UNKNOWN);
	assert_int_equal(
		wait_at("~syscall < ~std::thread::park < ~std::sync::Once::call_inner", true),
		RUST_WAIT_UNKNOWN);
}

TEST(a_worker_is_itself_a_task_of_the_blocking_pool)
{
	const char *worker = "+tokio::runtime::scheduler::multi_thread::worker::run < "
			     "+tokio::runtime::task::raw::poll";

	assert_int_equal(tokio_place_of(stack_of(text_of("~syscall < %s", worker))), IN_NO_TASK);
	assert_int_equal(tokio_place_of(stack_of(text_of(
				 "app::serve < +tokio::runtime::task::raw::poll < %s", worker))),
			 IN_SPAWNED_TASK);
	assert_int_equal(
		tokio_place_of(stack_of("~read < app::main::{{closure}} < "
					"+tokio::runtime::scheduler::current_thread::enter")),
		IN_MAIN_TASK);
}
