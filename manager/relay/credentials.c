#include "manager/relay/credentials.h"

#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static void derive(const char *secret, const char *purpose,
                   unsigned char bytes[SHA256_DIGEST_LENGTH])
{
    memory_require(HMAC(EVP_sha256(), secret, (int)strlen(secret), (const unsigned char *)purpose,
                        strlen(purpose), bytes, NULL));
}

static X509 *certify(EVP_PKEY *key)
{
    X509 *certificate = memory_require(X509_new());
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
    ASN1_TIME_set(X509_getm_notBefore(certificate), 0);
    ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z");
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)PEER_HOST, -1, -1,
                               0);
    X509_set_issuer_name(certificate, name);
    X509_set_pubkey(certificate, key);
    X509_EXTENSION *host =
        memory_require(X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:" PEER_HOST));
    X509_add_ext(certificate, host, -1);
    X509_EXTENSION_free(host);
    X509_sign(certificate, key, NULL);
    return certificate;
}

static char *take_text(BIO *output)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(output, &bytes);
    char *text = text_copy_part(bytes, (size_t)length);
    BIO_reset(output);
    return text;
}

/* Any 32 bytes are an Ed25519 key, and its signatures have no random part. */
void peer_credentials_derive(const char *secret, struct peer_credentials *credentials)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    derive(secret, "ferry replica caller", bytes);
    crypto_sha256_hex(bytes, sizeof bytes, credentials->proof);

    derive(secret, "ferry replica server", bytes);
    EVP_PKEY *key =
        memory_require(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, bytes, sizeof bytes));
    X509 *certificate = certify(key);
    BIO *output = memory_require(BIO_new(BIO_s_mem()));
    PEM_write_bio_X509(output, certificate);
    credentials->certificate = take_text(output);
    PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL);
    credentials->key = take_text(output);
    BIO_free(output);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

void peer_credentials_release(struct peer_credentials *credentials)
{
    free(credentials->certificate);
    free(credentials->key);
}
