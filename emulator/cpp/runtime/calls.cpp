// Turns a call into words. A form is a call's name, site and argument types; it is spelled out once, and after that
// the call is the form's number and the words of its values.
#include <stdlib.h>
#include <string.h>

#include <string>
#include <unordered_map>

#include "runtime.h"

namespace ascemu {

// Visits the tree of a call's arguments, to load their words, to spell their types, or to store a reply.
class Walker {
public:
    enum Pass { kLoad, kSpell, kStore };

    Walker(Pass pass, Word* words, const Site& site) : pass_(pass), words_(words), site_(site) {}

    void Whole(const char* name, Args templates, Args arguments, const Arg& result) {
        Node(name, site_.file);
        hash += site_.line;
        if (pass_ == kSpell) Node("", std::to_string(site_.line).c_str());
        Group("", templates.begin(), templates.size());
        Group("", arguments.begin(), arguments.size());
        Visit(*result.type, result.value, result.count);
    }

    void Group(const char* name, const Arg* items, size_t length) {
        while (length > 0 && items[length - 1].type->kind == Kind::kAbsent) --length;
        Node("(", name);
        for (size_t i = 0; i < length; ++i) Visit(*items[i].type, items[i].value, items[i].count);
        Node(")", "");
    }

    uint64_t hash = 0;
    size_t count = 1;  // word 0 is the form's number
    std::string* text = nullptr;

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
        text->append(kind, strlen(kind) + 1).append(detail, strlen(detail) + 1);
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

// What Python's reply says of a form's later calls. forms.py has the same list.
enum Mode : Word { kWaits, kRunsOn, kSucceeds, kMakesTensor };

struct Form {
    Word number;
    Mode mode;
};

// A loop of calls is charged for the time that they take, so that an endless one ends as soon as an empty one does.
constexpr int64_t kCallBlocks = 100, kReplyBlocks = 400;

}  // namespace

Arg::Arg(Args items) : type(&kBracesType), value(items.begin()), count(items.size()) {}

void Fields(Walker& walker, const char* name, Args fields) { walker.Group(name, fields.begin(), fields.size()); }

void Send(const Site& site, const char* name, Args templates, Args arguments, const Arg& result) {
    static auto& forms = *new std::unordered_map<uint64_t, Form>;
    SettleWrite();
    Word words[kMostCallWords];
    Walker loader(Walker::kLoad, words, site);
    loader.Whole(name, templates, arguments, result);
    auto [found, is_new] = forms.try_emplace(loader.hash, Form{static_cast<Word>(forms.size()), kWaits});
    Form& form = found->second;
    words[0] = form.number;
    budget -= kCallBlocks;
    if (form.mode == kWaits) {
        std::string text;
        if (is_new) {
            Walker speller(Walker::kSpell, words, site);
            speller.text = &text;
            text = std::to_string(form.number) + '\0';
            speller.Whole(name, templates, arguments, result);
        }
        budget -= kReplyBlocks;
        Ask(words, loader.count, text.data(), text.size());
        form.mode = static_cast<Mode>(words[0]);
        if (form.mode == kWaits) Walker(Walker::kStore, words, site).Whole(name, templates, arguments, result);
    } else {
        Log(words, loader.count);
    }
    void* output = const_cast<void*>(result.value);
    if (form.mode == kSucceeds) *static_cast<bool*>(output) = true;
    if (form.mode == kMakesTensor) *static_cast<LocalData*>(output) = {core.tensors++, 0};
}

}  // namespace ascemu
