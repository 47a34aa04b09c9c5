#include <stdio.h>

int main(void)
{
    printf("ferry %s\n", FERRY_VERSION);
    return 0;
}
