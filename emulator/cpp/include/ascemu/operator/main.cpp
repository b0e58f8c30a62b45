// Calls an operator's host functions, once for each request that operators/requests.py has written.
#include "ascemu/operator/host.h"

namespace ascemu {

extern int64_t budget;  // of basic blocks, so that an endless loop is stopped

class Request {
public:
    Request() : words_(Call<size_t>(Site{"", 0}, "ascemu::next_request", {}, {})) {
        Call(Site{"", 0}, "ascemu::read_request", {}, {reinterpret_cast<Word>(words_.data())});
    }

    Word Number() { return words_[next_++]; }
    const char* Text() { return static_cast<const char*>(Bytes()); }

    template <class Context>
    std::unique_ptr<Context> Node(const char* name) {
        auto context = std::make_unique<Context>();
        context->name = name;
        Read(context->inputs);
        Read(context->outputs);
        for (Word count = Number(); count > 0; --count) context->attributes.values.push_back(Bytes());
        return context;
    }

private:
    const void* Bytes() {
        Word count = Number();
        next_ += count;
        return count ? &words_[next_ - count] : nullptr;
    }

    void Read(Tensors& tensors) {
        for (Word declared = Number(); declared > 0; --declared) {
            tensors.declared.push_back({tensors.present.size(), static_cast<size_t>(Number())});
            for (size_t member = 0; member < tensors.declared.back().count; ++member) {
                gert::Tensor& tensor = tensors.present.emplace_back();
                tensor.type = static_cast<ge::DataType>(Number());
                tensor.format = static_cast<ge::Format>(Number());
                gert::Shape shape;
                for (Word rank = Number(); rank > 0; --rank) shape.AppendDim(Number());
                tensor.shape = {shape, shape};
                tensor.values = Bytes();
            }
        }
    }

    std::vector<int64_t> words_;
    size_t next_ = 0;
};

template <class Context>
ge::graphStatus Infer(ge::graphStatus (*function)(Context*), std::unique_ptr<Context> context) {
    ge::graphStatus status = function(context.get());
    for (const gert::Tensor& output : context->outputs.present) {
        const gert::Shape& shape = output.GetOriginShape();
        Note("output", {output.type, Arg(&kListOf<int64_t>, &shape[0], shape.GetDimNum(), {})});
    }
    return status;
}

inline ge::graphStatus Tile(const Functions& functions, std::unique_ptr<gert::TilingContext> context) {
    if (functions.parse) {
        gert::TilingParseContext parsing{*context, functions.make_compile_info()};
        if (ge::graphStatus status = functions.parse(&parsing)) return status;
        context->compile_info = parsing.compile_info;
    }
    written_number = 0;
    ge::graphStatus status = functions.tile(context.get());
    attached.Flush();
    if (status) return status;
    const gert::TilingData& data = context->data;
    Call(Site{"", 0}, "ascemu::tiled", {},
         {context->key, context->blocks, context->workspaces[0], written_number, reinterpret_cast<Word>(data.GetData()),
          std::min(data.GetDataSize(), data.GetCapacity())});
    return ge::GRAPH_SUCCESS;
}

inline ge::graphStatus Serve(Request& request) {
    std::string role = request.Text();
    const Functions& functions = Functions::Of(request.Text());
    const char* name = functions.name;
    if (role == "InferShape") return Infer(functions.infer_shape, request.Node<gert::InferShapeContext>(name));
    if (role == "InferDataType") return Infer(functions.infer_type, request.Node<gert::InferDataTypeContext>(name));
    return Tile(functions, request.Node<gert::TilingContext>(name));
}

}  // namespace ascemu

int main() {
    while (true) {
        ascemu::Request request;
        ascemu::budget = request.Number();
        ascemu::Note("status", {ascemu::Serve(request)});
        fflush(nullptr);
    }
}
