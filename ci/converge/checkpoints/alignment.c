/* A renamed tensor is a fault unless transformers would still load it. So the rules here are
 * narrower than those for an adapter's modules, and most need a config.json on both sides.
 *
 * These changes pass, and are listed under `notes`:
 *
 * - A legacy buffer comes or goes, such as position_ids or GPT-2's mask, which must hold only 0 and
 *   1.
 * - A tied weight is stored once or twice, if the two have the same bits and config.json does not
 *   untie them.
 * - The class's prefix comes or goes, for the whole model: h.0.ln_1 is transformer.h.0.ln_1.
 * - A tensor has one of the renamings in names.c: LayerNorm.gamma is LayerNorm.weight.
 * - A head that the class lacks is dropped, such as BERT's pooler in BertForMaskedLM, if the class
 *   is the same or the second checkpoint is a merge. */
#include "ci/converge/checkpoints/alignment.h"

#include "ci/converge/checkpoints/compare.h"
#include "ci/converge/checkpoints/names.h"

#include <string.h>

/* Those that the class itself puts before its model's names. */
static ug_name outer_parts(const ug_model_info *info, const char *name)
{
    static const char *const towers[] = {"model.language_model.", "language_model.model.",
                                         "language_model."};
    for (int i = 0; i < UG_COUNT(towers) && info->multimodal; i++)
        if (ug_after(name, towers[i]))
            return ug_name_join(towers[i], "", "");
    bool has_head =
        !ug_ends_with(info->class_name, "Model") || ug_ends_with(info->class_name, "HeadModel");
    return ug_name_cut(name, has_head ? ug_outer_length(info, name) : 0, "");
}

static ug_name form_of(const ug_model_info *info, const char *name)
{
    return ug_name_as_loaded(name + strlen(outer_parts(info, name).text), UG_ALL_RENAMINGS, NULL);
}

/* Outer parts come and go for a whole model: `kept` has those of the names that did not change. */
static bool may_be_renamed(const ug_checkpoint *expected, const char *from,
                           const ug_checkpoint *got, const char *to, const json_t *kept)
{
    ug_name a = outer_parts(&expected->info, from), b = outer_parts(&got->info, to);
    return strcmp(a.text, b.text) == 0 ||
           ((!*a.text || !*b.text || expected->info.multimodal) && !json_object_get(kept, a.text) &&
            !json_object_get(kept, b.text));
}

static bool take_names(ug_checkpoint *to, const ug_checkpoint *expected, const ug_checkpoint *got,
                       ug_checks *checks, ug_error *error)
{
    json_auto_t *lost = json_object(), *kept = json_object();
    UG_EACH_ENTRY (entry, expected) {
        ug_name outer = outer_parts(&expected->info, entry->name);
        if (ug_checkpoint_find(got, entry->name) && *outer.text)
            json_object_set_new(kept, outer.text, json_true());
        if (!ug_checkpoint_find(got, entry->name) && *expected->info.type && *got->info.type)
            ug_index_add(lost, form_of(&expected->info, entry->name).text, entry->name);
    }
    bool ok = true;
    UG_EACH_ENTRY (entry, got) {
        ug_entry own = *entry;
        const char *name =
            json_string_value(json_object_get(lost, form_of(&got->info, own.name).text));
        if (name && !ug_checkpoint_find(expected, own.name) && !ug_checkpoint_find(to, name) &&
            may_be_renamed(expected, name, got, own.name, kept)) {
            ug_check_note(checks, "compared under the name that transformers gives it", name);
            own.name = name;
        }
        ok = ok && ug_checkpoint_put(to, own, error);
    }
    return ok;
}

static bool is_mask(const ug_stored *stored, bool *mask, ug_error *error)
{
    ug_piece piece;
    *mask = stored->rank == 4 && stored->shape[2] == stored->shape[3] &&
            ug_dtypes[stored->dtype].encoding != UG_OPAQUE;
    for (int64_t first = 0; *mask && first < stored->elements; first += UG_PIECE) {
        if (!ug_piece_read(&piece, stored, first, error))
            return false;
        ug_piece_widen(&piece, stored);
        for (size_t i = 0; i < piece.count; i++)
            *mask &= piece.values[i] == 0 || piece.values[i] == 1;
    }
    return true;
}

/* What older releases stored, and newer ones work out from the configuration or never use. */
static bool is_legacy(const ug_entry *entry, bool *legacy, ug_error *error)
{
    static const char masks[] = "attn.bias attention.bias .causal_mask";
    static const char others[] =
        ".masked_bias .position_ids .relative_position_index .rotary_emb.inv_freq coder.version "
        ".EncDecAttention.relative_attention_bias.weight";
    ug_name dotted = ug_name_join(".", entry->name, "");
    *legacy = ug_ends_with_any(dotted.text, others);
    return !ug_ends_with_any(dotted.text, masks) || is_mask(entry->stored, legacy, error);
}

static bool may_be_tied(const ug_entry *entry)
{
    return !entry->update &&
           (ug_is_token_embedding(entry->name) || ug_is_output_layer(entry->name) ||
            ug_ends_with(entry->name, "predictions.bias"));
}

/* Whether it is a copy of a tensor of its `own` checkpoint which the `other` has too. */
static bool is_tied_copy(const ug_entry *entry, const ug_checkpoint *own,
                         const ug_checkpoint *other, bool *copy, ug_error *error)
{
    *copy = false;
    if (!*other->info.type || other->info.untied || !may_be_tied(entry))
        return true;
    UG_EACH_ENTRY (twin, own)
        if (!*copy && may_be_tied(twin) && ug_checkpoint_find(other, twin->name) &&
            twin->stored->bytes == entry->stored->bytes &&
            !ug_stored_same_bits(entry->stored, twin->stored, copy, error))
            return false;
    return true;
}

/* Why the `other` checkpoint need not have a tensor; null if it should. */
static bool find_excuse(const ug_entry *entry, const ug_checkpoint *own, const ug_checkpoint *other,
                        const char **excuse, ug_error *error)
{
    bool legacy, copy;
    if (!is_legacy(entry, &legacy, error) || !is_tied_copy(entry, own, other, &copy, error))
        return false;
    *excuse = legacy ? "on one side only, as a buffer that transformers no longer stores"
              : copy ? "on one side only, as a second copy of a tied weight"
                     : NULL;
    return true;
}

static bool take_expected(ug_alignment *to, const ug_checkpoint *expected, const ug_checkpoint *got,
                          bool may_drop, ug_checks *checks, ug_error *error)
{
    UG_EACH_ENTRY (entry, expected) {
        const char *excuse = NULL;
        bool lost = !ug_checkpoint_find(got, entry->name);
        if (lost && !find_excuse(entry, expected, got, &excuse, error))
            return false;
        if (lost && may_drop && !entry->adapted &&
            ug_class_drops(got->info.class_name, expected, entry->name))
            excuse = "left out, as part of a head that this class lacks";
        if (excuse)
            ug_check_note(checks, excuse, entry->name);
        else if (!ug_checkpoint_put(&to->expected, *entry, error))
            return false;
    }
    return true;
}

static bool take_got(ug_alignment *to, const ug_checkpoint *expected, const ug_checkpoint *got,
                     bool new_class, ug_checks *checks, ug_error *error)
{
    UG_EACH_ENTRY (entry, got) {
        const char *excuse = NULL;
        bool extra = !ug_checkpoint_find(expected, entry->name);
        if (extra && !find_excuse(entry, got, expected, &excuse, error))
            return false;
        if (excuse)
            ug_check_note(checks, excuse, entry->name);
        else if (extra && new_class && strstr(entry->name, "pooler."))
            ug_check_doubt(checks, UG_CHECK_KEYS, entry->name,
                           "its class has a pooler, which neither the base nor the adapter has");
        else if (!ug_checkpoint_put(&to->got, *entry, error))
            return false;
    }
    return true;
}

bool ug_align(ug_alignment *to, const ug_checkpoint *expected, const ug_checkpoint *got, bool merge,
              ug_checks *checks, ug_error *error)
{
    ug_checkpoint named = {.info = got->info};
    bool same_class = strcmp(expected->info.class_name, got->info.class_name) == 0;
    bool ok = take_names(&named, expected, got, checks, error) &&
              take_expected(to, expected, &named, merge || same_class, checks, error) &&
              take_got(to, expected, &named, merge && !same_class, checks, error);
    ug_checkpoint_close(&named);
    return ok;
}

void ug_alignment_close(ug_alignment *alignment)
{
    ug_checkpoint_close(&alignment->expected);
    ug_checkpoint_close(&alignment->got);
}
