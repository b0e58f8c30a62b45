// Turns a call into words. A form is a call's name, site, callers and argument types; it is spelled out once, and
// after that the call is the form's number and the words of its values.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

namespace ascemu {

// Visits the tree of a call's arguments, to load their words, to spell their types, or to store a reply.
class Walker {
public:
    enum Pass { kLoad, kSpell, kStore };

    Walker(Pass pass, Word* words, const Site& site) : pass_(pass), words_(words), site_(site) {}

    void Whole(const char* name, Args templates, Args arguments, const Arg& result) {
        Node(name, site_.file);
        Mix(site_.line);
        if (pass_ == kSpell) fprintf(text, "%c%lld%c", 0, static_cast<long long>(site_.line), 0);
        Group("", templates.begin(), templates.size());
        Group("", arguments.begin(), arguments.size());
        Visit(*result.type, result.value, result.count);
    }

    void CalledFrom(const Backtrace& callers) {
        for (size_t i = 0; i < callers.count; ++i) {
            Mix(callers.addresses[i]);
            if (pass_ == kSpell) fprintf(text, "%lld ", static_cast<long long>(callers.addresses[i]));
        }
        if (pass_ == kSpell) fputc(0, text);
    }

    void Group(const char* name, const Arg* items, size_t length) {
        while (length > 0 && items[length - 1].type->kind == Kind::kAbsent) --length;
        Node("(", name);
        for (size_t i = 0; i < length; ++i) Visit(*items[i].type, items[i].value, items[i].count);
        Node(")", "");
    }

    uint64_t hash = 0;
    size_t count = 1;  // word 0 is the form's number
    FILE* text = nullptr;

private:
    void Visit(const Type& type, const void* value, size_t length) {
        const char* bytes = static_cast<const char*>(value);
        switch (type.kind) {
            case Kind::kAbsent:
                return Node("absent", "");
            case Kind::kNull:
                return Node("null", "");
            case Kind::kType:
                return Node("type", type.name);
            case Kind::kSigned:
            case Kind::kBits:
                Node("number", type.name);
                return Leaf(bytes, type.size, type.kind == Kind::kSigned);
            case Kind::kEnum:
                Node("enum", type.name);
                return Leaf(bytes, type.size, type.element->kind == Kind::kSigned);
            case Kind::kPointer:
                return Words("pointer", type.name, bytes, sizeof(void*));
            case Kind::kLocal:
                return Words("local", type.name, bytes, sizeof(LocalData));
            case Kind::kGlobal:
                return Words("global", type.name, bytes, sizeof(GlobalData));
            case Kind::kObject:
                return Words("object", "", bytes, sizeof(Object));
            case Kind::kString:
                bytes = *static_cast<const char* const*>(value);
                if (IsDevice(bytes)) return Words("pointer", "int8", static_cast<const char*>(value), sizeof(void*));
                return bytes ? Text(bytes) : Node("null", "");
            case Kind::kText:
                return Text(bytes);
            case Kind::kList:
                Node("(", "");
                for (size_t i = 0; i < length; ++i) Visit(*type.element, bytes + i * type.size, 0);
                return Node(")", "");
            case Kind::kBraces:
                return Group("", static_cast<const Arg*>(value), length);
            case Kind::kGroup:
                return type.describe(value, *this);
            case Kind::kIndirect:
                value = *static_cast<const void* const*>(value);
                return value ? Visit(*type.element, value, 0) : Node("null", "");
        }
    }

    void Mix(uint64_t value) {
        hash = (hash ^ value) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 29;
    }

    // Both are literals, so their addresses tell them apart.
    void Node(const char* kind, const char* detail) {
        Mix(reinterpret_cast<uintptr_t>(kind) + (reinterpret_cast<uintptr_t>(detail) << 24));
        if (pass_ == kSpell) Spell(kind, detail);
    }

    __attribute__((noinline)) void Spell(const char* kind, const char* detail) {
        fprintf(text, "%s%c%s%c", kind, 0, detail, 0);
    }

    void Text(const char* characters) {
        for (const char* next = characters; *next; ++next) Mix(*next);
        Mix(1);
        if (pass_ == kSpell) Spell("text", characters);
    }

    void Words(const char* kind, const char* detail, const char* bytes, size_t size) {
        Node(kind, detail);
        for (size_t at = 0; at < size; at += sizeof(Word)) Leaf(bytes + at, sizeof(Word), false);
    }

    template <class Unsigned>
    void Move(const char* bytes, bool is_signed) {
        Unsigned bits;
        __builtin_memcpy(&bits, bytes, sizeof bits);
        Word& word = words_[count++];
        if (pass_ == kLoad) {
            word = is_signed ? Word{static_cast<std::make_signed_t<Unsigned>>(bits)} : static_cast<Word>(bits);
        } else if (bits != static_cast<Unsigned>(word)) {  // an unchanged argument may be a constant
            __builtin_memcpy(const_cast<char*>(bytes), &word, sizeof bits);
        }
    }

    void Leaf(const char* bytes, size_t size, bool is_signed) {
        if (pass_ == kSpell) return;
        if (count == kMostCallWords) abort();
        if (IsDevice(bytes) && pass_ == kLoad) ReadDevice(bytes, size, site_);
        if (size == 8) return Move<uint64_t>(bytes, is_signed);
        if (size == 4) return Move<uint32_t>(bytes, is_signed);
        return size == 2 ? Move<uint16_t>(bytes, is_signed) : Move<uint8_t>(bytes, is_signed);
    }

    Pass pass_;
    Word* words_;
    const Site& site_;
};

namespace {

// What Python's reply says of a form's later calls. binding.py has the same list.
enum Mode : Word { kWaits, kRunsOn, kSucceeds, kMakesTensor /* and one more for each argument */ };

struct Form {
    uint64_t hash;
    Word number, mode;
    Form* next;
};

constexpr size_t kFormBuckets = 1 << 12;
Form* forms[kFormBuckets];
Word form_count;

// A loop of calls is charged for the time that they take, so that an endless one ends as soon as an empty one does.
constexpr int64_t kCallBlocks = 100, kReplyBlocks = 400;

}  // namespace

Arg::Arg(Args items) : type(&kBracesType), value(items.begin()), count(items.size()) {}

void Fields(Walker& walker, const char* name, Args fields) { walker.Group(name, fields.begin(), fields.size()); }

void Send(const Site& site, const char* name, Args templates, Args arguments, const Arg& result) {
    SettleWrite();
    Word words[kMostCallWords];
    Walker loader(Walker::kLoad, words, site);
    Backtrace callers;
    if (core.on_device && site.line) callers = Callers();
    loader.CalledFrom(callers);
    loader.Whole(name, templates, arguments, result);
    Form*& bucket = forms[loader.hash % kFormBuckets];
    Form* form = bucket;
    while (form && form->hash != loader.hash) form = form->next;
    char* text = nullptr;
    size_t text_size = 0;
    if (!form) {
        form = bucket = new Form{loader.hash, form_count++, kWaits, bucket};
        Walker speller(Walker::kSpell, words, site);
        speller.text = open_memstream(&text, &text_size);
        fprintf(speller.text, "%lld%c", static_cast<long long>(form->number), 0);
        speller.CalledFrom(callers);
        speller.Whole(name, templates, arguments, result);
        fclose(speller.text);
    }
    words[0] = form->number;
    budget -= kCallBlocks;
    if (form->mode == kWaits) {
        budget -= kReplyBlocks;
        Ask(words, loader.count, text, text_size);
        free(text);
        form->mode = words[0];
        if (form->mode == kWaits) Walker(Walker::kStore, words, site).Whole(name, templates, arguments, result);
    } else {
        Log(words, loader.count);
    }
    if (form->mode == kSucceeds) *static_cast<bool*>(const_cast<void*>(result.value)) = true;
    if (form->mode >= kMakesTensor) {
        const Arg& tensor = form->mode == kMakesTensor ? result : arguments.begin()[form->mode - kMakesTensor - 1];
        *static_cast<LocalData*>(const_cast<void*>(tensor.value)) = {core.tensors++, 0};
    }
}

}  // namespace ascemu
