// The channel to Python, the commands that come over it, and a coroutine for each core.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime.h"

extern "C" char __start_ascemu_block_local[] __attribute__((weak));
extern "C" char __stop_ascemu_block_local[] __attribute__((weak));
extern "C" int __real_main(int, char**, char**) __attribute__((weak));

namespace ascemu {

Core core;
uint64_t tiling_key;

namespace {

enum Order : Word { kResume, kStart, kPeek, kPoke, kInvoke };

constexpr size_t kLogWords = 8192, kStackBytes = 1 << 20, kGuardBytes = 1 << 20, kMostSlots = 1024;

// `size` bytes follow it. `target` is a slot or an address.
struct Command {
    Word order, target, size;
};

// The host is slot 0, and each core that has started and not ended has another.
struct Slot {
    ucontext_t context;
    Core core;
    int64_t budget;
    char* stack;
    char* block_local;
};

struct {
    Word is_last, count, asked, text_size;  // `asked` is where the call that waits for a reply starts
    Word words[kLogWords + kMostCallWords];
} outbox;

struct {
    KernelInfo info;
    Word pointers[256];
    size_t pointer_count;
    void* body;
    size_t size;
    void (*run)(void*);
    void (*drop)(void*);
} kept;

int channel = -1;
Command command;
Slot host;
Slot* slots[kMostSlots] = {&host};
Word running;

void Connect() {
    const char* number = getenv("ASCEMU_CHANNEL");
    if (!number) {
        fputs("this program was built by ascemu, and runs only under `ascemu run`\n", stderr);
        _exit(2);
    }
    channel = atoi(number);
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN);  // Python gets it too, and ends this process
    CatchSignals();
}

template <class Transfer, class Pointer>
void TransferAll(Transfer transfer, Pointer bytes, size_t size) {
    while (size > 0) {
        ssize_t done = transfer(channel, bytes, size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) _exit(1);
        bytes += done;
        size -= done;
    }
}
void Write(const void* bytes, size_t size) { TransferAll(write, static_cast<const char*>(bytes), size); }

// One system call usually brings a command with all that follows it.
void Read(void* target, size_t size) {
    static char inbox[4096];
    static ssize_t start, end;
    while (start == end && size > 0) {
        start = 0;
        end = read(channel, inbox, sizeof inbox);
        if (end < 0 && errno == EINTR) {
            end = 0;
        } else if (end <= 0) {
            _exit(1);
        }
    }
    size_t ready = size < size_t(end - start) ? size : end - start;
    __real_memcpy(target, inbox + start, ready);
    start += ready;
    TransferAll(read, static_cast<char*>(target) + ready, size - ready);
}

size_t BlockLocalBytes() { return __stop_ascemu_block_local - __start_ascemu_block_local; }

void SwitchTo(Word target) {
    Slot &from = *slots[running], &to = *slots[target];
    from.core = core;
    from.budget = budget;
    if (size_t size = BlockLocalBytes()) {
        memmove(from.block_local, __start_ascemu_block_local, size);
        memmove(__start_ascemu_block_local, to.block_local, size);
    }
    core = to.core;
    budget = to.budget;
    running = target;
    swapcontext(&from.context, &to.context);
}

void Flush(bool is_last, Word asked, const char* text = "", size_t text_size = 0);

void RunCore() {
    kept.run(kept.body);
    SettleWrite();
    Flush(true, outbox.count);
}

void StartCore(Word number) {
    if (!host.block_local) host.block_local = static_cast<char*>(malloc(BlockLocalBytes()));
    Slot*& slot = slots[number];
    if (!slot) {
        slot = static_cast<Slot*>(calloc(1, sizeof(Slot)));
        void* area = mmap(nullptr, kGuardBytes + kStackBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        slot->stack = static_cast<char*>(area) + kGuardBytes;
        slot->block_local = static_cast<char*>(malloc(BlockLocalBytes()));
        mprotect(slot->stack, kStackBytes, PROT_READ | PROT_WRITE);
    }
    slot->core = {};
    Read(&slot->budget, sizeof slot->budget);
    Read(&slot->core, command.size - sizeof slot->budget);
    if (size_t size = BlockLocalBytes()) memmove(slot->block_local, __start_ascemu_block_local, size);
    getcontext(&slot->context);
    slot->context.uc_stack.ss_sp = slot->stack;
    slot->context.uc_stack.ss_size = kStackBytes;
    makecontext(&slot->context, RunCore, 0);
    SwitchTo(number);
}

// Calls an entry with the bytes of its arguments, and launches it.
void Invoke() {
    struct {
        void (*invoker)(void*, char*);
        void* kernel;
    } call;
    Read(&call, sizeof call);
    size_t size = command.size - sizeof call;
    char* bytes = static_cast<char*>(aligned_alloc(64, size / 64 * 64 + 64));
    Read(bytes, size);
    call.invoker(call.kernel, bytes);
    free(bytes);
    Start(Site{"", 0}, 0);
}

// Obeys commands until one resumes the caller. A core hands any command for another to the host.
void AwaitTurn() {
    const Word self = running;
    Read(&command, sizeof command);
    while (command.order != kResume || command.target != self) {
        if (command.order == kPeek || command.order == kPoke) {
            void* address = reinterpret_cast<void*>(command.target);
            if (IsDevice(address)) MapScratch(address, command.size);
            command.order == kPeek ? Write(address, command.size) : Read(address, command.size);
            Read(&command, sizeof command);
        } else if (self != 0) {
            SwitchTo(0);
        } else if (command.order == kResume) {
            SwitchTo(command.target);
        } else if (command.order == kStart) {
            StartCore(command.target);
        } else {
            Invoke();
            Read(&command, sizeof command);
        }
    }
}

void Flush(bool is_last, Word asked, const char* text, size_t text_size) {
    if (channel < 0) Connect();
    fflush(stdout);  // Python may print next
    outbox.is_last = is_last;
    outbox.asked = asked;
    outbox.text_size = text_size;
    Write(&outbox, (4 + outbox.count) * sizeof(Word));
    Write(text, text_size);
    outbox.count = 0;
    AwaitTurn();
}

void Append(const Word* words, size_t count) {
    for (size_t i = 0; i < count; ++i) outbox.words[outbox.count + i] = words[i];
    outbox.count += count;
}

}  // namespace

void Log(const Word* words, size_t count) {
    Append(words, count);
    if (outbox.count >= Word{kLogWords}) Flush(false, outbox.count);
}

void Ask(Word* words, size_t count, const char* text, size_t text_size) {
    Append(words, count);
    Flush(false, outbox.count - count, text, text_size);
    Read(words, command.size);
}

bool IsInStack(const void* address) {
    const char* stack = slots[running]->stack;
    return stack && address >= stack && address < stack + kStackBytes;
}

bool IsStackGuard(const void* address) {
    const char* stack = slots[running]->stack;
    return stack && address < stack && address >= stack - kGuardBytes;
}

void Keep(const KernelInfo& info, Args pointers, void* body, size_t size, void (*run)(void*), void (*drop)(void*)) {
    if (kept.body) Call(kept.info.site, "ascemu::unlaunched", {}, {kept.info.name});
    kept.info = info;
    kept.pointer_count = 0;
    for (const Arg& pointer : pointers) {
        if (kept.pointer_count < 256) kept.pointers[kept.pointer_count++] = *static_cast<const Word*>(pointer.value);
    }
    kept.body = body;
    kept.size = size;
    kept.run = run;
    kept.drop = drop;
}

void Start(const Site& site, const Arg& blocks, const Arg&, const Arg&, const Arg&) {
    const KernelInfo& info = kept.info;
    if (!kept.body) return Call(site, "ascemu::unlaunched", {}, {""});
    Arg pointers(&kListOf<Word>, kept.pointers, kept.pointer_count, {});
    Call(site, "ascemu::launch", {},
         {blocks,
          info.name,
          {info.site.file, info.site.line},
          {info.type, info.inferred, info.matmul_cube_only},
          info.pointer_names,
          pointers,
          {info.tag, reinterpret_cast<Word>(kept.body), kept.size}});
    kept.drop(kept.body);
    kept.body = nullptr;
}

}  // namespace ascemu

// The linker puts this in the place of `main`. Python either lets `main` run, or calls entries itself.
extern "C" int __wrap_main(int count, char** arguments, char** environment) {
    using namespace ascemu;
    Call(Site{"", 0}, "ascemu::ready", {}, {__real_main != nullptr, reinterpret_cast<Word>(&tiling_key)});
    int status = __real_main(count, arguments, environment);
    if (kept.body) Call(kept.info.site, "ascemu::unlaunched", {}, {kept.info.name});
    return status;
}
