/* `embed NAME FILE...` prints the C source of one list of ir/base/embedded.h. */
#include <stdbool.h>
#include <stdio.h>

static void print_byte(int byte) {
    if (byte == '\n') {
        fputs("\\n\"\n     \"", stdout);
    } else if (byte == '"' || byte == '\\' || byte == '?') { /* a bare ? could start a trigraph */
        printf("\\%c", byte);
    } else if (byte < ' ' || byte > '~') {
        printf("\\%03o", (unsigned)byte);
    } else {
        putchar(byte);
    }
}

static bool print_entry(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    size_t length = 0;
    printf("    {\"%s\",\n     \"", path);
    for (int byte = getc(file); byte != EOF; byte = getc(file), length++) print_byte(byte);
    printf("\",\n     %zu},\n", length);
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}

int main(int count, char **arguments) {
    if (count < 2) {
        fputs("usage: embed NAME FILE...\n", stderr);
        return 2;
    }
    printf("#include \"ir/base/embedded.h\"\n\nconst embedded_file %s[] = {\n", arguments[1]);
    for (int i = 2; i < count; i++) {
        if (!print_entry(arguments[i])) {
            perror(arguments[i]);
            return 1;
        }
    }
    puts("    {NULL, NULL, 0},\n};");
    return fflush(stdout) != 0;
}
