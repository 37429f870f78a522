/* Strings, of which a model can only pick, compare and look up those that it has or is given. A tensor of them becomes
 * one of int64 places in a dictionary, and each operator that reads it becomes its twin for integers. */
#include "frontend/onnx/reader.h"

#include <string.h>

#include "ir/build.h"

typedef struct {
    IR_LIST(const char *) words;
    ir_map places; /* a word to its int64_t */
    bool is_open;  /* that of the model's inputs, whose other strings get places past the end */
} dictionary;

static dictionary *new_dictionary(ir_context *context) {
    dictionary *made = IR_NEW(context, dictionary);
    made->places.context = context;
    return made;
}

static void append(dictionary *self, const char *word) {
    ir_context *context = self->places.context;
    void **slot = ir_map_slot(&self->places, word, strlen(word));
    if (!*slot) *slot = ir_copy(context, &(int64_t){self->words.count}, sizeof(int64_t));
    IR_PUSH(context, self->words, word);
}

/* The words' places. One that is missing is added if `adds` or the dictionary is open, and else gets a place that no
 * element has. */
static int64_t *places_of(dictionary *self, int count, const char *const *words, bool adds) {
    int64_t *places = IR_NEW_ARRAY(self->places.context, int64_t, count);
    for (int i = 0; i < count; i++) {
        if ((adds || self->is_open) && !ir_map_get(&self->places, words[i])) append(self, words[i]);
        const int64_t *place = ir_map_get(&self->places, words[i]);
        places[i] = place ? *place : -1 - i;
    }
    return places;
}

/* NULL unless the value holds strings. */
static dictionary *dictionary_of(const onnx_reader *reader, const ir_value *value) {
    return value ? ir_map_find(&reader->dictionaries, &value->id, sizeof value->id) : NULL;
}

static void set_dictionary(onnx_reader *reader, const ir_value *value, dictionary *words) {
    *ir_map_slot(&reader->dictionaries, &value->id, sizeof value->id) = words;
}

static ir_value *string_constant(onnx_reader *reader, const ir_type *type, const char *const *words) {
    dictionary *own = new_dictionary(reader->context);
    ir_value *value =
        ir_constant(reader->context, type, places_of(own, (int)ir_type_count(type).constant, words, true));
    set_dictionary(reader, value, own);
    return value;
}

ir_value *onnx_read_strings(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject) {
    ir_type type = frontend_checked_type(reader->context, subject, IR_INT64, tensor->n_dims, tensor->dims);
    if (!size_is(ir_type_count(&type), (int64_t)tensor->n_string_data))
        ir_fail(reader->context, "%s has %zu strings, which its shape does not suit", subject, tensor->n_string_data);
    return string_constant(reader, &type, (const char *const *)tensor->string_data);
}

/* The value as places in another dictionary, for a node that is to read it. */
static ir_value *translated(onnx_reader *reader, ir_value *value, dictionary *wanted, ir_node *before) {
    ir_context *context = reader->context;
    const dictionary *own = dictionary_of(reader, value);
    if (own == wanted) return value;
    int64_t *places = places_of(wanted, own->words.count, own->words.items, true);
    ir_value *inputs[] = {ir_int_vector(context, own->words.count, places), value};
    ir_node *gather = ir_node_create(context, ir_op_foreign(context, "Gather", 13), IR_COUNT(inputs), inputs, 1);
    gather->origin = before->origin;
    ir_node_insert(gather, before);
    set_dictionary(reader, gather->outputs[0], wanted);
    return gather->outputs[0];
}

static _Noreturn void refuse(const onnx_reader *reader, const ir_node *node) {
    ir_node_fail(
        reader->context, node,
        "cannot take strings: they can only be moved, compared and looked up, outside subgraphs and functions");
}

/* Gives the inputs from `first` on one dictionary, and returns it. NULL if they are not strings. */
static dictionary *unite(onnx_reader *reader, ir_node *node, int first) {
    dictionary *common = dictionary_of(reader, ir_input(node, first));
    for (int i = first + 1; i < node->input_count; i++) {
        dictionary *own = dictionary_of(reader, ir_input(node, i));
        if (!own != !common) refuse(reader, node);
        if (own != common && !common->is_open) common = own->is_open ? own : new_dictionary(reader->context);
    }
    for (int i = first; common && i < node->input_count; i++)
        ir_node_set_input(node, i, translated(reader, ir_input(node, i), common, node));
    return common;
}

/* An attribute that holds strings in any of its forms, as a list; or NULL. */
static const ir_attribute *listed_strings(const onnx_reader *reader, const ir_node *node, const char *name) {
    const ir_attribute *stated = ir_find_attribute(node, name);
    if (stated && (stated->kind == IR_STRING || stated->kind == IR_STRINGS)) return stated->count ? stated : NULL;
    const dictionary *own = stated && stated->kind == IR_TENSOR ? dictionary_of(reader, stated->tensor) : NULL;
    if (!own) return NULL;
    int count = (int)ir_type_count(&stated->tensor->type).constant;
    const char **words = IR_NEW_ARRAY(reader->context, const char *, count);
    for (int i = 0; i < count; i++) words[i] = own->words.items[ir_known_size(stated->tensor, i).constant];
    return ir_copy(reader->context, &(ir_attribute){name, IR_STRINGS, count, .strings = words}, sizeof *stated);
}

/* Replaces PREFIX_strings or PREFIX_tensor by PREFIX_int64s. Returns whether the node had strings there. */
static bool number_list(onnx_reader *reader, ir_node *node, const char *prefix, dictionary *words, bool adds) {
    ir_context *context = reader->context;
    const ir_attribute *list = listed_strings(reader, node, ir_format(context, "%s_strings", prefix));
    if (!list) list = listed_strings(reader, node, ir_format(context, "%s_tensor", prefix));
    if (!list || !words) return list;
    ir_attribute numbers = {ir_format(context, "%s_int64s", prefix), IR_INTS, list->count,
                            .ints = places_of(words, list->count, list->strings, adds)};
    ir_remove_attribute(node, list->name);
    ir_set_attribute(context, node, numbers);
    return true;
}

static void number_keys(onnx_reader *reader, ir_node *node, const char *prefix) {
    dictionary *words = dictionary_of(reader, ir_input(node, 0));
    if (number_list(reader, node, prefix, words, false) != (words != NULL))
        ir_node_fail(reader->context, node, "its input and its %s must both be strings, or neither", prefix);
}

static void rename_attribute(ir_context *context, ir_node *node, const char *name, const char *new_name) {
    const ir_attribute *stated = ir_find_attribute(node, name);
    if (!stated) return;
    ir_attribute renamed = *stated;
    renamed.name = new_name;
    ir_remove_attribute(node, name);
    ir_set_attribute(context, node, renamed);
}

/* CategoryMapper and the first LabelEncoder map either way, as their input's type says. */
static void spell_as_encoder(onnx_reader *reader, ir_node *node) {
    ir_context *context = reader->context;
    const ir_attribute *classes = listed_strings(reader, node, "classes_strings");
    if (classes) {
        int64_t *places = IR_NEW_ARRAY(context, int64_t, classes->count);
        for (int i = 0; i < classes->count; i++) places[i] = i;
        ir_set_attribute(context, node, ir_ints_attribute(context, "cats_int64s", classes->count, places));
        rename_attribute(context, node, "classes_strings", "cats_strings");
    }
    bool reads_strings = dictionary_of(reader, ir_input(node, 0));
    rename_attribute(context, node, "cats_strings", reads_strings ? "keys_strings" : "values_strings");
    rename_attribute(context, node, "cats_int64s", reads_strings ? "values_int64s" : "keys_int64s");
    node->op = ir_op_foreign(context, "ai.onnx.ml.LabelEncoder", node->op->opset);
}

static dictionary *number_encoder(onnx_reader *reader, ir_node *node) {
    spell_as_encoder(reader, node);
    number_keys(reader, node, "keys");
    dictionary *values = new_dictionary(reader->context);
    if (!number_list(reader, node, "values", values, true)) return NULL;
    const ir_attribute *stated = listed_strings(reader, node, "default_tensor");
    if (!stated) stated = listed_strings(reader, node, "default_string");
    const char *fallback = stated && stated->count ? stated->strings[0] : "_Unused";
    ir_remove_attribute(node, "default_tensor");
    ir_set_attribute(reader->context, node,
                     ir_int_attribute(reader->context, "default_int64", *places_of(values, 1, &fallback, true)));
    return values;
}

static dictionary *number_constant(onnx_reader *reader, ir_node *node) {
    const ir_attribute *stated = node->attribute_count == 1 ? node->attributes : NULL;
    if (stated && (stated->kind == IR_STRING || stated->kind == IR_STRINGS)) {
        ir_type type = ir_type_of(IR_INT64, stated->kind == IR_STRINGS, &(int64_t){stated->count});
        node->attributes[0] =
            (ir_attribute){"value", IR_TENSOR, 1, .tensor = string_constant(reader, &type, stated->strings)};
    }
    return stated && stated->kind == IR_TENSOR ? dictionary_of(reader, stated->tensor) : NULL;
}

/* A classifier's label is the place of its class. */
static dictionary *classes_of(const onnx_reader *reader, const ir_node *node) {
    const ir_attribute *classes = listed_strings(reader, node, "classlabels_strings");
    dictionary *words = classes ? new_dictionary(reader->context) : NULL;
    for (int i = 0; classes && i < classes->count; i++) append(words, classes->strings[i]);
    return words;
}

static bool casts_to_strings(const ir_node *node) {
    const ir_attribute *to = ir_is(node, "Cast") ? ir_find_attribute(node, "to") : NULL;
    return to && to->kind == IR_INT && to->ints[0] == ONNX_STRING_TYPE;
}

/* The operators that work on text are left for the survey to refuse by name. */
static void number_others(onnx_reader *reader, ir_node *node) {
    if (ir_is(node, "Equal")) {
        unite(reader, node, 0);
    } else if (ir_is(node, "ai.onnx.ml.OneHotEncoder")) {
        number_keys(reader, node, "cats");
    } else if (ir_is(node, "ai.onnx.ml.DictVectorizer")) {
        rename_attribute(reader->context, node, "string_vocabulary", "keys_strings");
        rename_attribute(reader->context, node, "int64_vocabulary", "keys_int64s");
        number_keys(reader, node, "keys");
    } else if (ir_is(node, "TfIdfVectorizer")) {
        number_keys(reader, node, "pool");
    } else if (!ir_is_among(node, " RegexFullMatch Shape Size StringConcat StringNormalizer StringSplit ")) {
        for (int i = 0; i < node->input_count; i++)
            if (dictionary_of(reader, ir_input(node, i))) refuse(reader, node);
        for (int i = 0; i < node->attribute_count; i++) {
            const ir_attribute *stated = &node->attributes[i];
            if (stated->kind == IR_TENSOR && dictionary_of(reader, stated->tensor)) refuse(reader, node);
        }
    }
}

/* Returns the dictionary of the node's first result. */
static dictionary *number_strings(onnx_reader *reader, ir_node *node) {
    static const char movers[] = " Compress Expand Flatten Gather GatherElements GatherND Identity Reshape Slice Split "
                                 "Squeeze Tile Transpose Unsqueeze ai.onnx.ml.ArrayFeatureExtractor ";
    if (ir_is_among(node, movers)) return dictionary_of(reader, ir_input(node, 0));
    if (ir_is_among(node, " Concat Where ")) return unite(reader, node, ir_is(node, "Where"));
    if (ir_is_among(node, " ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder ")) return number_encoder(reader, node);
    if (ir_is(node, "Constant")) return number_constant(reader, node);
    if (casts_to_strings(node) && dictionary_of(reader, ir_input(node, 0))) {
        ir_set_attribute(reader->context, node, ir_int_attribute(reader->context, "to", IR_INT64));
        return dictionary_of(reader, ir_input(node, 0));
    }
    number_others(reader, node);
    return ir_is(node, "ai.onnx.ml.ZipMap") ? NULL : classes_of(reader, node);
}

static void refuse_string_results(const onnx_reader *reader, const ir_graph *graph, const ir_node *owner) {
    for (int i = 0; i < graph->sink->input_count; i++)
        if (dictionary_of(reader, ir_input(graph->sink, i))) refuse(reader, owner);
}

static void visit(ir_node *node, void *user) {
    onnx_reader *reader = user;
    dictionary *words = number_strings(reader, node);
    for (int i = 0; words && i < node->output_count && (i == 0 || ir_is(node, "Split")); i++)
        set_dictionary(reader, node->outputs[i], words);
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].kind == IR_GRAPH) refuse_string_results(reader, node->attributes[i].graph, node);
}

static void label_output(ir_context *context, ir_port *port, const dictionary *words) {
    if (words->is_open)
        ir_fail(context,
                "output \"%s\" passes on an input's strings, but can only be one of the model's own\n  choose the "
                "other outputs: --output TENSOR",
                port->name);
    for (int i = 0; i < words->words.count; i++) IR_PUSH(context, port->labels, words->words.items[i]);
    ir_note(context, "output \"%s\" holds the index of the class, in place of its name", port->name);
}

void onnx_number_strings(onnx_reader *reader) {
    ir_model *model = reader->model;
    dictionary *given = new_dictionary(reader->context);
    given->is_open = true;
    for (int i = 0; i < model->inputs.count; i++) {
        if (model->inputs.items[i].is_string) set_dictionary(reader, model->graph->inputs.items[i], given);
        model->string_input_count += model->inputs.items[i].is_string;
    }
    for (int i = 0; i < model->functions.count; i++) {
        ir_graph *body = model->functions.items[i].body;
        ir_graph_walk(body, visit, reader);
        refuse_string_results(reader, body, body->first);
    }
    ir_graph_walk(model->graph, visit, reader);
    for (int i = 0; i < model->outputs.count; i++) {
        const dictionary *words = dictionary_of(reader, ir_input(model->graph->sink, i));
        if (words) label_output(reader->context, &model->outputs.items[i], words);
    }
    for (int i = 0; i < given->words.count; i++) IR_PUSH(reader->context, model->known_strings, given->words.items[i]);
}
