#include "host/diagnose/replay/channel.h"

#include "core/error.h"
#include "core/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

static lc_status hung_up(const lc_channel *channel, lc_error *error) {
    return lc_fail(error, LC_ERROR_IO, "%s: the process that runs it has ended", channel->model);
}

cJSON *lc_new_message(const char *kind) {
    cJSON *message = cJSON_CreateObject();
    cJSON_AddStringToObject(message, "do", kind);
    return message;
}

void lc_add_integers(cJSON *message, const char *name, const int64_t *values, int64_t count) {
    cJSON *list = cJSON_AddArrayToObject(message, name);
    for (int64_t i = 0; i < count && list; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)values[i]));
}

lc_status lc_send_bytes(const lc_channel *channel, const void *bytes, size_t size,
                        lc_error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            send(channel->socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return hung_up(channel, error);
        done += count < 0 ? 0 : (size_t)count;
    }
    return LC_OK;
}

lc_status lc_receive_bytes(const lc_channel *channel, void *bytes, size_t size, lc_error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = recv(channel->socket, (char *)bytes + done, size - done, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR))
            return hung_up(channel, error);
        done += count < 0 ? 0 : (size_t)count;
    }
    return LC_OK;
}

lc_status lc_send_message(const lc_channel *channel, cJSON *message, lc_error *error) {
    char *text = cJSON_PrintUnformatted(message);
    cJSON_Delete(message);
    if (!text)
        return lc_out_of_memory(error);
    const uint64_t length = strlen(text);
    lc_status status = lc_send_bytes(channel, &length, sizeof length, error);
    if (status == LC_OK)
        status = lc_send_bytes(channel, text, length, error);
    cJSON_free(text);
    return status;
}

lc_status lc_receive_message(const lc_channel *channel, cJSON **message, lc_error *error) {
    uint64_t length;
    LC_TRY(lc_receive_bytes(channel, &length, sizeof length, error));
    char *text = lc_allocate((int64_t)length, 1);
    if (!text)
        return lc_out_of_memory(error);
    cJSON *parsed = NULL;
    lc_status status = lc_receive_bytes(channel, text, length, error);
    if (status == LC_OK)
        status = lc_parse_json(text, length, &parsed, error);
    free(text);
    if (status == LC_OK && strcmp(lc_text_field(parsed, "do"), "failed") == 0)
        status = lc_fail(error, LC_MODEL_FAILED, "%s: %s", channel->model,
                         lc_text_field(parsed, "message"));
    if (message)
        *message = parsed;
    else
        cJSON_Delete(parsed);
    return status;
}

const char *lc_text_field(const cJSON *message, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(message, name));
    return text ? text : "";
}

double lc_number_field(const cJSON *message, const char *name) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(message, name));
}
