/* The page of an inspection: the files of driver/cli/page/ and the facts, as one file. */
#include "driver/cli/inspect.h"
#include "driver/files/output.h"
#include "ir/base/embedded_find.h"

static const char *part_of_page(ir_context *context, const char *name) {
    return embedded_find(embedded_scripts, ir_format(context, "driver/cli/page/%s.in", name))->text;
}

/* In page.html.in, {{facts}} stands for the JSON, and any other {{NAME}} for the file NAME.in. */
void inspect_write_page(const char *path, const inspection *facts) {
    ir_context *context = facts->context;
    ir_buffer page = {.context = context};
    const char *rest = part_of_page(context, "page.html");
    for (const char *mark; (mark = strstr(rest, "{{")); rest = strstr(mark, "}}") + 2) {
        const char *name = ir_format(context, "%.*s", (int)strcspn(mark + 2, "}"), mark + 2);
        ir_buffer_write(&page, rest, (size_t)(mark - rest));
        if (strcmp(name, "facts") == 0)
            inspect_write_json(&page, facts);
        else
            ir_buffer_append(&page, part_of_page(context, name));
    }
    ir_buffer_append(&page, rest);
    driver_write_file(context, path, page.data, page.length);
}
