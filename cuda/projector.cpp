#include "cuda/projector.h"

#include "core/dtype.h"
#include "core/memory.h"
#include "cuda/cuda_backend.h"
#include "cuda/placement.h"
#include "cuda/projection_kernels.h"
#include "cuda/upload.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace lc {
namespace {

/* In float32 elements. With the rows' 16-bit copy, they come to 112 MiB. A second head gets half,
 * so that both fit in 256 MB beside 32 MiB each for the batches and for cuBLAS. */
constexpr int64_t tile_budget = 16 << 20, hidden_budget = 4 << 20, slice_budget = 6 << 20;
/* More rows would only narrow the tile, and the scan pays for each row of each tile. */
constexpr int64_t most_rows = 2048;
/* Column counts that are multiples of this keep whole tiles aligned for tensor cores. */
constexpr int64_t column_step = 64;

bool is_16_bit(lc_dtype dtype) {
    return dtype == LC_DTYPE_BF16 || dtype == LC_DTYPE_F16;
}

lc_status check_dtype(lc_dtype dtype, const char *what, lc_error *error) {
    if (lc_is_kernel_dtype(dtype) || dtype == LC_DTYPE_F64)
        return LC_OK;
    return lc_fail(error, LC_ERROR_ARGUMENT, "the GPU cannot project %s %s", lc_dtype_name(dtype),
                   what);
}

int64_t columns_within(int64_t budget, int64_t column_elements) {
    const int64_t fitting = budget / column_elements;
    return fitting < column_step ? lc_max(1, fitting) : fitting / column_step * column_step;
}

template <class Element>
Element *elements_of(const Buffer &buffer) {
    return reinterpret_cast<Element *>(buffer.data());
}

class Projector : public lc_projector {
  public:
    Projector(Device &gpu, const lc_head &projected, cudaStream_t callers_stream)
        : lc_projector{}, device(gpu), head(projected), dtype(projected.weight->dtype),
          stream(callers_stream), share(++device.open_projectors) {}

    ~Projector() {
        device.open_projectors--;
        // Queued products may still read the caller's head.
        (void)check(cudaStreamSynchronize(stream), "finish the GPU's work", nullptr);
        if (tile_source.ops)
            tile_source.ops->destroy(tile_source.state);
        idle_workspace() = std::move(work);
    }

    lc_status open(lc_error *error) {
        LC_TRY(device.blas.open(error));
        LC_TRY(place_head(error));
        LC_TRY(choose_limits(error));
        if (head.bias)
            LC_TRY(upload_elements(device, lc_memory_source(head.bias, LC_DTYPE_F32), head.vocab,
                                   work->bias.data(), stream, error));
        is_narrow.resize(max_rows);
        return lc_cuda_source(work->tile.data(), LC_DTYPE_F32, device.index, stream, &tile_source,
                              error);
    }

    lc_status keep_rows(const lc_rows &hidden, const int64_t *rows, int64_t count, int64_t at,
                        lc_error *error) {
        LC_TRY(check_dtype(hidden.source->dtype, "hidden states", error));
        if (hidden.columns != head.width || at < 0 || count < 0 || count > max_rows - at)
            return lc_fail(error, LC_ERROR_ARGUMENT, "the hidden states do not fit the projector");
        if (count == 0)
            return LC_OK;
        const bool keeps_narrow = is_16_bit(dtype) && hidden.source->dtype == dtype;
        std::fill_n(is_narrow.begin() + at, count, keeps_narrow);
        const int64_t first = at * head.width;
        const PackedRows target = {elements_of<float>(work->float_rows) + first,
                                   keeps_narrow ? elements_of<uint16_t>(work->narrow_rows) + first
                                                : nullptr};
        return upload_rows(device, hidden, rows, count, target, stream, error);
    }

    lc_status make_tile(int64_t rows, int64_t first_column, int64_t columns, lc_source *tile,
                        lc_error *error) {
        if (rows < 1 || rows > max_rows || columns < 1 || columns > max_columns ||
            first_column < 0 || first_column > head.vocab - columns)
            return lc_fail(error, LC_ERROR_ARGUMENT, "the tile does not fit the projector");
        const Epilogue epilogue = {elements_of<float>(work->tile),
                                   static_cast<int>(rows),
                                   static_cast<int>(columns),
                                   head.bias ? elements_of<float>(work->bias) + first_column
                                             : nullptr,
                                   head.scale,
                                   head.soft_cap};
        LC_TRY(multiply(epilogue.rows, first_column, epilogue.columns, error));
        LC_TRY(check(launch_epilogue(epilogue, stream), "finish logits on the GPU", error));
        *tile = tile_source;
        return LC_OK;
    }

    Device &device;

  private:
    std::unique_ptr<Workspace> &idle_workspace() const {
        return device.idle_workspaces[share > 1];
    }

    /* False when there was nothing to free. */
    bool free_idle_workspaces() const {
        bool had_any = false;
        for (std::unique_ptr<Workspace> &idle : device.idle_workspaces)
            had_any |= std::exchange(idle, nullptr) != nullptr;
        return had_any;
    }

    lc_status place_head(lc_error *error) {
        const int64_t count = head.vocab * head.width;
        bool is_in_place = false;
        LC_TRY(can_read_in_place(*head.weight, {0, count - 1}, device.index, "head's weights",
                                 &is_in_place, error));
        if (is_in_place) {
            weight = static_cast<const char *>(head.weight->data);
            return LC_OK;
        }
        const size_t bytes = count * lc_dtype_size(dtype);
        lc_status status = uploaded_head.reserve(bytes, error);
        if (status == LC_ERROR_MEMORY && free_idle_workspaces())
            status = uploaded_head.reserve(bytes, error);
        if (status == LC_ERROR_MEMORY)
            return lc_fail(error, status,
                           "the head's %.1f MB do not fit in the free memory of cuda:%d; use "
                           "--device cpu",
                           1e-6 * static_cast<double>(bytes), device.index);
        LC_TRY(status);
        weight = uploaded_head.data();
        return upload_elements(device, *head.weight, count, uploaded_head.data(), stream, error);
    }

    lc_status reserve_workspace(lc_error *error) {
        work = idle_workspace() ? std::move(idle_workspace()) : std::make_unique<Workspace>();
        if (head.bias)
            LC_TRY(work->bias.reserve(head.vocab * sizeof(float), error));
        LC_TRY(work->tile.reserve(max_rows * max_columns * sizeof(float), error));
        LC_TRY(work->float_rows.reserve(max_rows * head.width * sizeof(float), error));
        if (is_16_bit(dtype))
            LC_TRY(work->narrow_rows.reserve(max_rows * head.width * sizeof(uint16_t), error));
        if (dtype != LC_DTYPE_F32)
            LC_TRY(work->slice.reserve(slice_columns * head.width * sizeof(float), error));
        return LC_OK;
    }

    /* A GPU that a model has nearly filled gets smaller tiles, down to two rows and one column. */
    lc_status choose_limits(lc_error *error) {
        max_rows = lc_max(2, lc_min(hidden_budget / head.width, most_rows) / share / 2 * 2);
        max_columns = lc_min(head.vocab, columns_within(tile_budget / share, max_rows));
        for (;;) {
            slice_columns = lc_min(max_columns, columns_within(slice_budget / share, head.width));
            const lc_status status = reserve_workspace(error);
            if (status != LC_ERROR_MEMORY)
                return status;
            work.reset();
            if (free_idle_workspaces())
                continue;
            if (max_rows == 2 && max_columns == 1)
                return lc_fail(error, status,
                               "cuda:%d has no memory left beside the head; use --device cpu",
                               device.index);
            max_rows = lc_max(2, max_rows / 4 * 2);
            max_columns = columns_within(max_columns, 2);
        }
    }

    const char *weights_from(int64_t column) const {
        return weight + column * head.width * lc_dtype_size(dtype);
    }

    lc_status multiply(int rows, int64_t first_column, int columns, lc_error *error) {
        const bool all_narrow = std::count(is_narrow.begin(), is_narrow.begin() + rows, 0) == 0;
        auto *const tile = elements_of<float>(work->tile);
        Product product = {all_narrow ? dtype : LC_DTYPE_F32,
                           (all_narrow ? work->narrow_rows : work->float_rows).data(),
                           weights_from(first_column),
                           rows,
                           columns,
                           static_cast<int>(head.width),
                           tile,
                           columns};
        if (product.dtype == dtype)
            return device.blas.multiply(product, stream, error);

        auto *const slice = elements_of<float>(work->slice);
        product.weight = slice;
        for (int64_t done = 0; done < columns; done += slice_columns) {
            product.columns = static_cast<int>(lc_min(slice_columns, columns - done));
            product.logits = tile + done;
            const char *stored = weights_from(first_column + done);
            const Gather gather = {stored,        dtype, nullptr, product.columns,
                                   product.width, slice, nullptr};
            LC_TRY(check(launch_gather(gather, stream), "convert the head on the GPU", error));
            LC_TRY(device.blas.multiply(product, stream, error));
        }
        return LC_OK;
    }

    const lc_head &head;
    lc_dtype dtype; /* the head's */
    cudaStream_t stream;
    int share; /* how many heads were open with this one, which divide the memory */
    const char *weight = nullptr; /* the caller's memory, or uploaded_head */
    Buffer uploaded_head{Buffer::on_device};
    std::unique_ptr<Workspace> work;
    int64_t slice_columns = 0;
    std::vector<uint8_t> is_narrow; /* for each row: whether narrow_rows holds it too */
    lc_source tile_source{};
};

lc_status load_rows(lc_projector *self, const lc_rows *hidden, const int64_t *rows, int64_t count,
                    int64_t at, lc_error *error) {
    auto *projector = static_cast<Projector *>(self);
    return run_on(projector->device, error,
                  [&] { return projector->keep_rows(*hidden, rows, count, at, error); });
}

lc_status project(lc_projector *self, int64_t row_count, int64_t first_column, int64_t columns,
                  lc_source *tile, lc_error *error) {
    auto *projector = static_cast<Projector *>(self);
    return run_on(projector->device, error, [&] {
        return projector->make_tile(row_count, first_column, columns, tile, error);
    });
}

void close_projector(lc_projector *self) {
    auto *projector = static_cast<Projector *>(self);
    delete_on(projector->device, projector);
}

} // namespace

lc_status open_projector(Device &device, const lc_head &head, cudaStream_t stream,
                         lc_projector **projector, lc_error *error) {
    LC_TRY(check_dtype(head.weight->dtype, "weights", error));
    if (head.vocab < 1 || head.vocab > LC_MAX_VOCAB || head.width < 1 || head.width > LC_MAX_VOCAB)
        return lc_fail(error, LC_ERROR_ARGUMENT, "both sizes of a head must be from 1 to %d",
                       LC_MAX_VOCAB);
    auto opened = std::make_unique<Projector>(device, head, stream);
    LC_TRY(opened->open(error));
    opened->load_rows = load_rows;
    opened->project = project;
    opened->close = close_projector;
    *projector = opened.release();
    return LC_OK;
}

} // namespace lc
